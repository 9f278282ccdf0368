"""Negatives that a whole batch shares."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.generators import generator


class Negatives(NamedTuple):
    """ids: [count], sorted; correction: [count], to add to their logits for an unbiased softmax sum."""

    ids: Tensor
    correction: Tensor


class NegativeSampler:
    """Draws `count` ids, half uniformly and half by frequency; all of them if there are no more.

    One id is drawn from each of `count` equally likely stretches of the ids, which varies less than
    independent draws, and comes out sorted. A draw costs O(count log ids).
    """

    def __init__(self, frequencies: Tensor, count: int) -> None:
        self.count = min(count, len(frequencies))
        self.exhaustive = self.count == len(frequencies)
        shares = frequencies.double() / frequencies.sum().clamp(min=1)
        expected = _capped(0.5 / len(shares) + 0.5 * shares, self.count)
        self._bounds = expected.cumsum(0)[:-1]
        self._correction = (torch.zeros_like(expected) if self.exhaustive else -expected.log()).float()
        self._strata = torch.arange(self.count, device=expected.device)

    def draw(self) -> Negatives:
        """A fresh sample, which must not be changed in place."""
        if self.exhaustive:
            return Negatives(self._strata, self._correction)
        device = self._strata.device
        points = torch.rand(self.count, dtype=torch.float64, device=device, generator=generator(device))
        ids = torch.searchsorted(self._bounds, points.add_(self._strata), right=True)
        return Negatives(ids, self.correction_of(ids))

    def correction_of(self, ids: Tensor) -> Tensor:
        """Minus the logarithm of how often a draw is expected to hold each of `ids`."""
        return self._correction.index_select(0, ids)


def _capped(shares: Tensor, count: int) -> Tensor:
    """Expected counts that sum to `count`, with none much above 1: a second draw of a hub adds nothing."""
    expected = shares * (count / shares.sum())
    for _ in range(8):
        expected = expected.clamp(max=1)
        expected *= count / expected.sum()
    return expected
