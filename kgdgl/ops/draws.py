"""The torch reference of csrc/core/random.h and sampling.h, which it matches bit for bit."""

import torch
from torch import Tensor

_LOW = 2**32 - 1


def signed(bits: int) -> int:
    """The low 64 bits of any integer, as an int64."""
    return (bits + 2**63) % 2**64 - 2**63


def spans(offsets: Tensor, nodes: Tensor, first: int, last: int) -> tuple[Tensor, Tensor]:
    """Where rows [first, last) of each node's two begin, and their length. Padding has no messages."""
    real = (nodes >= 0) & (nodes < len(offsets) // 2)
    begin = offsets[(2 * nodes + first) * real]
    return begin, offsets[(2 * nodes + last) * real] - begin


def picks(degrees: Tensor, counts: Tensor, bits: Tensor) -> Tensor:
    """`counts` numbers below each degree, by Floyd's algorithm where it is no smaller.

    bits, and the result: [rows, k]. What stands past a row's count means nothing.
    """
    degrees, counts = degrees[:, None], counts[:, None]
    fallbacks = degrees - counts + torch.arange(bits.shape[1], device=bits.device)
    picked = (bits * torch.where(degrees < counts, degrees, fallbacks + 1)) >> 32
    for draw in range(1, bits.shape[1]):
        taken = (picked[:, :draw] == picked[:, draw, None]).any(1) & (degrees >= counts)[:, 0]
        picked[:, draw] = torch.where(taken, fallbacks[:, draw], picked[:, draw])
    return picked


def row_bits(seed: int, positions: Tensor, k: int) -> Tensor:
    """The first k numbers of each position's stream: [rows, k]."""
    return random_bits(streams(seed, positions)[:, None], torch.arange(k, device=positions.device))


def random_below(seed: int, positions: Tensor, draws: Tensor | int, limits: Tensor | int) -> Tensor:
    """Number `draws` of each position's stream, brought below its limit. They broadcast."""
    return (random_bits(streams(seed, positions), draws) * limits) >> 32


def starts_of(counts: Tensor) -> Tensor:
    """Where rows of these lengths begin, and the last one ends."""
    return torch.constant_pad_nd(counts, (1, 0)).cumsum(0)


def rows_and_draws(starts: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For each of `size` outputs, its row and its number within that."""
    rows = torch.repeat_interleave(starts.diff(), output_size=size)
    return rows, torch.arange(size, device=starts.device) - starts.index_select(0, rows)


def ranges_of(offsets: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The numbers in [offsets[row], offsets[row + 1]) for each of `rows`, and their rows' positions."""
    begins = offsets.index_select(0, rows)
    sizes = offsets[1:].index_select(0, rows) - begins
    owners = torch.repeat_interleave(sizes)
    shifts = (begins - starts_of(sizes)[:-1]).index_select(0, owners)
    return shifts.add_(torch.arange(len(owners), device=rows.device)), owners


def streams(seed: int, positions: Tensor) -> Tensor:
    x = (positions + 1) * signed(0x9E3779B97F4A7C15) + seed
    x = _folded(x, 30) * signed(0xBF58476D1CE4E5B9)
    x = _folded(x, 27) * signed(0x94D049BB133111EB)
    return _folded(x, 31)


def random_bits(streams: Tensor, draws: Tensor | int) -> Tensor:
    x = (streams + draws * 0x9E3779B9) & _LOW
    x = ((_folded(x, 16) * 0x85EBCA6B) ^ (streams >> 32)) & _LOW
    x = (_folded(x, 13) * 0xC2B2AE35) & _LOW
    return _folded(x, 16)


def _folded(x: Tensor, shift: int) -> Tensor:
    """x ^ (x >> shift), as if x were unsigned."""
    return x ^ ((x >> shift) & (2 ** (64 - shift) - 1))
