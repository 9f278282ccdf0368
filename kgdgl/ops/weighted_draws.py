"""The line of weights that weighted draws fall on, and the torch reference of csrc/core/weighted.h."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.backends import cuda_serves
from kgdgl.ops.draws import starts_of

_LOW = 2**32 - 1
_WARP = 32


class WeightedPicks(NamedTuple):
    """Each [rows, k]: a draw's place, its message's width, and the length of the line that it fell on."""

    places: Tensor
    widths: Tensor
    lengths: Tensor


def line_ends(weights: Tensor, offsets: Tensor) -> Tensor:
    """Where each of the positive `weights` ends on its row's line, as int64. offsets: [rows + 1].

    A row's largest weight is about 2^62 / degree wide, and none is narrower than 1. Nothing here depends
    on the order of a sum of floats, so every device gives the same.
    """
    weights, degrees = weights.double(), offsets.diff()
    rows = torch.repeat_interleave(degrees, output_size=len(weights))
    largest = weights.new_zeros(len(degrees)).scatter_reduce_(0, rows, weights, "amax")
    widths = (weights / largest[rows]).mul_((2**62 // degrees.clamp(min=1))[rows]).long().clamp_(min=1)
    # The sum over all rows wraps around, which leaves its differences right.
    sums = starts_of(widths)
    return sums[1:] - sums[offsets][rows]


def room_for_gaps(ends: Tensor | None, k: int, draws: int) -> Tensor | None:
    """The scratch space of the CUDA kernels, where a row's gaps do not fit in a warp's registers."""
    return ends.new_empty(2 * draws) if ends is not None and k > _WARP and cuda_serves(ends) else None


def weighted_picks(
    ends: Tensor, begin: Tensor, degrees: Tensor, counts: Tensor, bits: Tensor
) -> WeightedPicks:
    """`counts` draws in each row, distinct where the degree is no smaller. bits: [rows, k]."""
    ends = ends if len(ends) else ends.new_ones(1)
    begin, degrees = begin * (degrees > 0), degrees.clamp(min=1)
    length = ends[begin + degrees - 1]
    places, widths, lengths, gaps = (torch.zeros_like(bits) for _ in range(4))
    for draw, number in enumerate(bits.T):
        point = (length >> 32) * number + ((length & _LOW) * number >> 32 & _LOW)
        shift = (widths * (gaps <= point[:, None])).sum(1)
        place = _place_under(ends, begin, degrees, point + shift)
        start = ends[place - 1] * (place > begin)
        cut = (ends[place] - start) * ((degrees >= counts) & (draw < counts))
        gaps -= cut[:, None] * (gaps > point[:, None])
        places[:, draw], widths[:, draw], lengths[:, draw], gaps[:, draw] = place, cut, length, start - shift
        length = length - cut
    return WeightedPicks(places, widths, lengths)


def block_weights(draw: Tensor, count: Tensor, degree: Tensor, width: Tensor, length: Tensor) -> Tensor:
    """How many messages a draw stands for in a block, where degree > count. Returns float32."""
    rarity = (degree - count) * length.double() / (width.double() * (degree - draw))
    return ((rarity + (count - draw - 1)) * degree / (count.double() * (degree - draw - 1))).float()


def _place_under(ends: Tensor, begin: Tensor, degrees: Tensor, points: Tensor) -> Tensor:
    while (half := degrees >> 1).any():
        begin, degrees = begin + half * (ends[begin + half - 1] <= points), degrees - half
    return begin
