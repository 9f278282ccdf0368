"""What each part of a saved link predictor gives: the tables alone, the paths alone, and their reasons."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import kgdgl
from kgdgl.links.graph import LinkGraph
from kgdgl.links.metrics import Exam, Ranked
from kgdgl.links.model.mixture import Mixture
from kgdgl.links.paths.reasons import best_paths
from kgdgl.links.queries import Queries
from kgdgl.links.ranks import rank_metrics
from kgdgl.links.scorer import LoopPenalty, Scorer, columns_of
from kgdgl.links.state import LinkState
from kgdgl.store.saved import Saved


@dataclass
class Unlinked:
    """A scorer for which no entity that an edge joins to the subject is an answer."""

    scorer: Scorer
    graph: LinkGraph
    chunkable = False

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        scores, (rows, others) = (
            self.scorer.scores(queries, candidates),
            self.graph.neighbours(queries.subjects),
        )
        columns, present = columns_of(others, candidates)
        scores[rows[present], columns[present]] -= 1000
        return scores


def state_of(folder: Path) -> LinkState:
    return kgdgl.CompGCN.job.read(Saved(folder), torch.device("cpu")).predictor.state


@torch.no_grad()
def parts(folder: Path) -> dict[str, Ranked]:
    """The held-out facts' ranks by the tables, by the tables without linked entities, and by the paths."""
    state = state_of(folder)
    whole, facts = state.exam.model, state.facts
    assert isinstance(whole, LoopPenalty) and isinstance(whole.scorer, Mixture)
    tables, paths = (LoopPenalty(part, whole.penalties) for part in (whole.scorer.tables, whole.scorer.paths))
    scorers = {"tables": tables, "tables, unlinked": Unlinked(tables, facts.train), "paths": paths}
    everyone = torch.arange(len(facts.entities), dtype=torch.int32)
    return {
        name: Exam(facts.train, scorer, {}).filtered(facts.held_out, everyone, facts.known)
        for name, scorer in scorers.items()
    }


@torch.no_grad()
def faithful_share(folder: Path, count: int = 100) -> tuple[float, int]:
    """How often a link loses more without its top path than without as many other edges at the same entities.

    The links are held-out facts that have a path; the second result counts them.
    """
    state, random, wins = state_of(folder), np.random.default_rng(0), []
    graph, mixture = state.facts.train, state.exam.model.scorer
    triples = graph.triples.numpy()

    def score(without: list[int], triple: Tensor) -> float:
        rest = LinkGraph(
            torch.from_numpy(np.delete(triples, without, axis=0)), graph.num_entities, graph.num_relations
        )
        return float(
            state.module.scorer(rest, state.encoded, graph).scores_of(
                Queries(*triple[:2, None]), triple[2:, None]
            )
        )

    for triple in torch.from_numpy(random.permutation(state.facts.held_out.rows)):
        found = best_paths(mixture.paths.model, mixture.paths.graph, *triple.tolist(), 1).paths
        top = found[0].rows if found and found[0].contribution > 0 else []
        others = np.setdiff1d(np.flatnonzero(np.isin(triples[:, ::2], triples[top, ::2]).any(1)), top)
        if top and len(others) >= len(top):
            wins.append(
                score(top, triple) < score(random.choice(others, len(top), replace=False).tolist(), triple)
            )
        if len(wins) == count:
            break
    return float(np.mean(wins)), len(wins)


def mrr(ranks: Ranked) -> float:
    return rank_metrics(ranks.model, sum(ranks.misses))["mrr"]
