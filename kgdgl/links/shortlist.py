"""Validation queries with their answer and its rivals: what the gate and the probabilities are fitted on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.tiles import tiles
from kgdgl.links.queries import Queries
from kgdgl.links.scorer import Scorer
from kgdgl.ops.known import Known, known_mask
from kgdgl.ops.top_k import top_k

_BEST, _DRAWN = 48, 32  # rivals from each scorer, and at random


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
    """The rivals are each scorer's best wrong answers, and an even sample of all the others."""
    everyone, parts = torch.arange(num_entities, dtype=torch.int32, device=answers.device), []
    stride = -(-num_entities // _DRAWN)
    for number, rows in enumerate(tiles(len(answers), num_entities, answers.device)):
        skipped, drawn = known.of(rows), everyone[number * 7919 % stride :: stride]
        scores = [scorer.scores(queries.of(rows), everyone) for scorer in scorers]
        best = [top_k(part, _BEST, skipped)[1] for part in scores]
        others = torch.where(known_mask(scores[0][:, drawn], drawn, *skipped), -1, drawn)
        others = torch.nn.functional.pad(others, (0, _DRAWN - len(drawn)), value=-1)
        candidates = torch.cat([answers[rows, None], *best, others], dim=1)
        repeated = (candidates[:, :, None] == candidates[:, None, :]).tril_(-1).any(2)
        weights = ((candidates >= 0) & ~repeated).float()
        weights[:, -_DRAWN:] *= stride
        candidates = candidates.clamp(min=0)
        parts.append(
            (candidates, weights, torch.stack([part.gather(1, candidates) for part in scores], dim=2))
        )
    candidates, weights, found = map(torch.cat, zip(*parts, strict=True))
    return Shortlist(queries, candidates, weights, found.permute(2, 0, 1).contiguous())
