"""What validation facts settle once training is over: the gate, the probabilities and the baseline's side."""

import numpy as np
import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.data.splits import HeldOut
from kgdgl.links.data import LinkData
from kgdgl.links.gating import fit_gate
from kgdgl.links.graph import LinkGraph, known_answers
from kgdgl.links.metrics import sampled
from kgdgl.links.model.link_model import LinkModel
from kgdgl.links.model.mixture import Mixture
from kgdgl.links.model.tables import TableModel
from kgdgl.links.path_count import SIDES, PathCount
from kgdgl.links.queries import Queries, both_directions
from kgdgl.links.ranks import link_ranks
from kgdgl.links.scorer import LoopPenalty
from kgdgl.links.shortlist import shortlist
from kgdgl.ops.known import Known

_SCORES, _MOST_SCORES = 1.2e8, 2e9  # that the gate's queries may take: beyond enough facts, and for those
_FEWEST_FACTS, _ENOUGH_FACTS, _MOST_FACTS, _MOST_WITHOUT_GATE = 400, 1000, 5000, 500


def gate_facts(data: LinkData) -> int:
    """How many validation facts the gate is fitted on."""
    scores = 2 * len(data.entities)  # for a fact
    usual = min(_MOST_FACTS, max(_ENOUGH_FACTS, _SCORES / scores), max(_FEWEST_FACTS, _MOST_SCORES / scores))
    return min(len(data.valid.rows), int(usual))


def calibrated(
    module: LinkModel, tables: TableModel, data: LinkData, graph: LinkGraph, true: np.ndarray, seed: int
) -> Calibration:
    """Fit the gate of `module`, if it has one, and then its probabilities.

    tables: trained on `graph`, the training facts of `data`. true: more facts, which are no wrong answers.
    """
    stand_in = LinkModel(tables, module.paths)
    stand_in.gate = module.gate
    scorer = stand_in.scorer(graph, stand_in.encoded(graph), graph)
    mixture = scorer.scorer if isinstance(scorer.scorer, Mixture) else None
    count = gate_facts(data) if mixture else min(gate_facts(data), _MOST_WITHOUT_GATE)
    parts = (
        [LoopPenalty(part, scorer.penalties) for part in (mixture.tables, mixture.paths)]
        if mixture
        else [scorer]
    )
    queries, answers, known = _asked(data, true, count, graph.device, seed)
    # The rule for loops is not learnt, so an answer that breaks it has nothing to teach.
    kept = (answers != queries.subjects) | (scorer.penalties[queries.relations] == 0)
    if not kept.any():
        return Calibration()
    listed = shortlist(parts, queries.of(kept), answers[kept], known.of(kept), graph.num_entities)
    return listed.calibration(fit_gate(mixture, listed) if mixture else listed.scores[0])


def better_side(data: LinkData, graph: LinkGraph, seed: int) -> str:
    """The side from which the path count ranks validation facts better."""
    count = min(_MOST_WITHOUT_GATE, PathCount(graph, SIDES[0]).most_queries // 8)
    asked = _asked(data, data.train, count, graph.device, seed)
    everyone = torch.arange(graph.num_entities, dtype=torch.int32, device=graph.device)
    return max(
        SIDES, key=lambda side: float(link_ranks(PathCount(graph, side), *asked, everyone).reciprocal().sum())
    )


def _asked(
    data: LinkData, true: np.ndarray, count: int, device: torch.device, seed: int
) -> tuple[Queries, Tensor, Known]:
    """The queries of `count` validation facts, their answers, and all that is known but the test facts."""
    rows = sampled(HeldOut.of(data.valid.rows), count, seed).rows
    rows = rows[rows[:, 1].argsort(kind="stable")]
    queries, answers = both_directions(torch.tensor(rows, device=device), len(data.relations))
    facts = torch.from_numpy(np.concatenate([true, data.valid.rows]))
    return queries, answers, known_answers(facts, queries, len(data.entities), len(data.relations))
