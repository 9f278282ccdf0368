"""Which edges a link's score rests on: paths, or else the edges whose messages reach its ends."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.graph.index import GraphIndex
from kgdgl.links.frames import Predictions, triple_frame
from kgdgl.links.model.mixture import Mixture
from kgdgl.links.model.table_scorer import TableScorer
from kgdgl.links.model.tables import TableModel
from kgdgl.links.paths.reasons import best_paths
from kgdgl.links.queries import Queries
from kgdgl.links.state import LinkState
from kgdgl.sampling.blocks import sample_blocks

log = logging.getLogger("kgdgl")


class Reasons(NamedTuple):
    """paths: the rows of each one's edges in the graph, in order. explained: what all paths add together."""

    paths: list[list[int]]
    contributions: list[float]
    explained: float


def explanation(state: LinkState, asked: np.ndarray, k: int) -> pd.DataFrame:
    """A row for each edge of the `k` paths that add most to a score. asked: subject, relation and answer."""
    ids = torch.tensor(asked[:, None], device=state.facts.train.device)
    score = float(state.scorer.scores_of(Queries(*ids[:2]), ids[2:]))
    reasons = (_edges if state.module.paths is None else _paths)(state, ids, k)
    if not reasons.paths:
        log.warning(
            "The model read no path between the two, so all of the score, %.4g, is unexplained.", score
        )
    ranks = np.repeat(np.arange(1, len(reasons.paths) + 1), [len(path) for path in reasons.paths])
    edges = state.facts.graph.triples.numpy()[[edge for path in reasons.paths for edge in path]]
    contributions = np.array(reasons.contributions, np.float32)[ranks - 1]
    whole = {"score": np.float32(score), "unexplained": np.float32(score - reasons.explained)}
    return triple_frame(
        state.facts, edges, {"contribution": contributions, "rank": ranks, "path": ranks, **whole}
    )


def with_best_paths(predictions: Predictions, asked: np.ndarray) -> pd.DataFrame:
    """The answers to queries for tails, each with the `path` that does most for it."""
    state, frame = predictions.state, predictions.frame(asked)
    answers, _ = predictions.best(asked)
    rows, places = np.nonzero(answers >= 0)
    triples = np.column_stack([asked[rows], answers[rows, places]])
    return frame.assign(path=[_best_path(state, triple) for triple in triples])


def _best_path(state: LinkState, asked: np.ndarray) -> str:
    """On a line, with titles where there are any: a –binds→ b ←binds– c. Nothing if no path helps."""
    facts, node = state.facts, asked[0]
    reasons = _paths(state, torch.tensor(asked[:, None], device=facts.train.device), 1)
    if not reasons.paths or reasons.contributions[0] <= 0:
        return ""
    words = [_shown(facts.entities, node)]
    for head, kind, tail in facts.graph.triples.numpy()[reasons.paths[0]]:
        relation = _shown(facts.relations, kind)
        arrow, node = (f"–{relation}→", tail) if head == node else (f"←{relation}–", head)
        words += arrow, _shown(facts.entities, node)
    return " ".join(words)


def _shown(names: Vocabulary, id: int) -> str:
    titles = names.titles_of([id])
    return (None if titles is None else titles[0]) or names.names_of([id])[0]


def _paths(state: LinkState, ids: Tensor, k: int) -> Reasons:
    mixture, query = state.scorer.scorer, Queries(*ids[:2])
    assert isinstance(mixture, Mixture)
    subject, relation, answer = ids[:, 0].tolist()
    is_fact, shortlists = bool(mixture.are_facts(query, ids[2:])), mixture.paths.shortlists
    if shortlists and not is_fact and not shortlists.hold(query, ids[2:]):
        return Reasons([], [], 0.0)
    found = best_paths(
        mixture.paths.model,
        mixture.paths.graph,
        subject,
        relation,
        answer,
        k,
        is_fact,
    )
    weight = float(mixture.path_weight(query, ids[2:]))
    rows, contributions = (
        [path.rows for path in found.paths],
        [weight * path.contribution for path in found.paths],
    )
    return Reasons(rows, contributions, weight * (found.score - found.pathless))


def _edges(state: LinkState, ids: Tensor, k: int) -> Reasons:
    if not len(state.module.tables.encoder.layers) or state.rows is not None:
        raise InputError("This model has no paths to explain this by. Train one with --paths 3 or more.")
    edges, contributions = _edge_contributions(state.module.tables, state.facts.graph.index, ids[:, 0])
    best, places = contributions.topk(min(k, len(edges)))
    return Reasons(edges[places, None].tolist(), best.tolist(), float(contributions.sum()))


def _edge_contributions(module: TableModel, index: GraphIndex, triple: Tensor) -> tuple[Tensor, Tensor]:
    """The edges whose messages reach a triple's ends, and what each adds to the score.

    That is the derivative by the edge's weight: to first order, what the score loses without the edge.
    """
    ends, places = triple[::2].unique(return_inverse=True)
    sources, blocks = sample_blocks(index, ends, [-1] * len(module.encoder.layers), seed=0)
    edges, numbers = torch.cat([block.messages % index.num_edges for block in blocks]).unique(
        return_inverse=True
    )
    with torch.enable_grad():
        weights = torch.ones(len(edges), device=index.device, requires_grad=True)
        encoded = module(
            blocks, sources, ends, weights[numbers].split([len(block.source) for block in blocks])
        )
        score = TableScorer(module.decoder, encoded).scores_of(
            Queries(places[:1], triple[1:2]), places[None, 1:]
        )
        return edges, torch.autograd.grad(score.sum(), weights)[0]
