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
        self._ends = expected.cumsum(0)
        self._correction = -expected.log().float()

    def draw(self) -> Negatives:
        """A fresh sample."""
        device = self._ends.device
        strata = torch.arange(self.count, device=device)
        if self.exhaustive:
            return Negatives(strata, torch.zeros_like(self._correction))
        points = strata + torch.rand(
            self.count, dtype=torch.float64, device=device, generator=generator(device)
        )
        ids = torch.searchsorted(self._ends, points, right=True).clamp(max=len(self._ends) - 1)
        return Negatives(ids, self._correction[ids])


def _capped(shares: Tensor, count: int) -> Tensor:
    """Expected counts that sum to `count`, with none much above 1: a second draw of a hub adds nothing."""
    expected = shares * (count / shares.sum())
    for _ in range(8):
        expected = expected.clamp(max=1)
        expected *= count / expected.sum()
    return expected
