"""Validation queries with their answer and its rivals: what the gate and the probabilities are fitted on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.tiles import tiles
from kgdgl.links.queries import Queries
from kgdgl.links.scorer import Scorer
from kgdgl.ops.generators import generator
from kgdgl.ops.known import Known, known_mask
from kgdgl.ops.top_k import top_k

_BEST, _DRAWN = 48, 32  # rivals from each scorer, and at random
_FEW_ENTITIES, _DRAWN_BY_SCORE = 1 << 16, 96


class Shortlist(NamedTuple):
    """candidates: [Q, K], the answer first. weights: how many entities each stands for, 0 for padding.

    scores: [scorers, Q, K].
    """

    queries: Queries
    candidates: Tensor
    weights: Tensor
    scores: Tensor

    def calibration(self, scores: Tensor) -> Calibration:
        """From `scores` [Q, K] to the chance of being the answer."""
        rivals = self.weights[:, 1:] > 0
        return Calibration.fitted(scores[:, 0], scores[:, 1:][rivals], self.weights[:, 1:][rivals])


def shortlist(
    scorers: Sequence[Scorer], queries: Queries, answers: Tensor, known: Known, num_entities: int
) -> Shortlist:
    """The rivals are each scorer's best wrong answers, and a sample of all the others."""
    everyone, parts = torch.arange(num_entities, dtype=torch.int32, device=answers.device), []
    for number, rows in enumerate(tiles(len(answers), num_entities, answers.device)):
        skipped = known.of(rows)
        scores = [scorer.scores(queries.of(rows), everyone) for scorer in scorers]
        best = [top_k(part, _BEST, skipped)[1] for part in scores]
        if num_entities <= _FEW_ENTITIES:
            others, stand_for = _drawn_evenly(scores[0], skipped, number)
        else:
            others, stand_for = _drawn_by_score(scores, torch.cat(best, dim=1), skipped)
        candidates = torch.cat([answers[rows, None], *best, others], dim=1)
        repeated = (candidates[:, :, None] == candidates[:, None, :]).tril_(-1).any(2)
        weights = ((candidates >= 0) & ~repeated).float()
        weights[:, -others.shape[1] :] *= stand_for
        candidates = candidates.clamp(min=0)
        parts.append(
            (candidates, weights, torch.stack([part.gather(1, candidates) for part in scores], dim=2))
        )
        del scores  # or two tiles would be held at once
    candidates, weights, found = map(torch.cat, zip(*parts, strict=True))
    return Shortlist(queries, candidates, weights, found.permute(2, 0, 1).contiguous())


def _drawn_evenly(scores: Tensor, skipped: Known, number: int) -> tuple[Tensor, Tensor]:
    """Rivals [Q, m], padded with -1, and how many entities each stands for."""
    stride = -(-scores.shape[1] // _DRAWN)
    drawn = torch.arange(
        number * 7919 % stride, scores.shape[1], stride, dtype=torch.int32, device=scores.device
    )
    others = torch.where(known_mask(scores[:, drawn], drawn, *skipped), -1, drawn)
    return torch.nn.functional.pad(others, (0, _DRAWN - len(drawn)), value=-1), scores.new_tensor(stride)


def _drawn_by_score(scores: Sequence[Tensor], best: Tensor, skipped: Known) -> tuple[Tensor, Tensor]:
    """The same by priority sampling (Duffield et al., 2007), from the entities that are not among the `best`.

    Among very many, an even sample would miss the few thousand that hold most of the remaining probability.
    """
    count, device = scores[0].shape[1], scores[0].device
    luck, draws = scores[0].new_empty(count).exponential_(generator=generator(device)), []
    for row, taken in enumerate(best.clamp(min=0)):  # a row stays in the cache
        priorities = luck.index_fill(0, taken, -torch.inf)
        for part in scores:
            priorities.add_(part[row].clamp(min=-math.log(count)), alpha=1 / len(scores))
        draws.append(top_k(priorities[None], _DRAWN_BY_SCORE + 1, skipped.of(slice(row, row + 1))))
    found, others = map(torch.cat, zip(*draws, strict=True))
    return others[:, :-1], (found[:, -1:] - found + luck[others])[:, :-1].exp().nan_to_num(1).clamp(min=1)
