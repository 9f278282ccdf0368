"""Turning scores into the probability of a like, against an equal number of random unseen items."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_NEWTON_STEPS = 25


class Calibration(NamedTuple):
    """probability = sigmoid(slope · score + intercept)."""

    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fitted(cls, positives: Tensor, negatives: Tensor, stand_for: Tensor | None = None) -> "Calibration":
        """Platt's method, whose soft labels keep it finite where the two kinds of score do not overlap.

        stand_for: how many wrong answers each of `negatives` stands for, if not one.
        """
        if not len(positives) or not len(negatives):
            return cls()
        scores = torch.cat([positives, negatives]).double().cpu()
        counts = torch.ones_like(scores)
        counts[len(positives) :] = 1 if stand_for is None else stand_for.cpu()
        labels = torch.full_like(scores, 1 / (float(counts.sum()) - len(positives) + 2))
        labels[: len(positives)] = 1 - 1 / (len(positives) + 2)
        middle, spread = float(scores.mean()), float(scores.std()) or 1.0
        inputs = torch.stack([(scores - middle) / spread, torch.ones_like(scores)], dim=1)
        weights = scores.new_zeros(2)
        for _ in range(_NEWTON_STEPS):
            chances = (inputs @ weights).sigmoid()
            curvature = inputs.T * (counts * chances * (1 - chances)) @ inputs + 1e-6 * torch.eye(2)
            weights -= torch.linalg.solve(curvature, inputs.T @ (counts * (chances - labels)))
        if weights[0] <= 0:  # no better than chance; a higher score must never get a lower probability
            return cls(0.0, math.log(len(positives) / (float(counts.sum()) - len(positives))))
        return cls(float(weights[0]) / spread, float(weights[1] - weights[0] * middle / spread))

    def probabilities(self, scores: Tensor) -> Tensor:
        return (self.slope * scores + self.intercept).sigmoid()
