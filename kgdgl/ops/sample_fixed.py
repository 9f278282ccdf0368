"""Drawing exactly k messages for each node."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.draws import picks, row_bits, rows_and_draws, spans
from kgdgl.ops.registration import operator
from kgdgl.ops.weighted_draws import room_for_gaps, weighted_picks


def _empty(
    offsets: Tensor,
    nodes: Tensor,
    pairs: Tensor,
    ends: Tensor | None,
    first: int,
    last: int,
    k: int,
    seed: int,
    starts: Tensor | None,
    width: int,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    fits = nodes.dim() == 1 and width == k if starts is None else starts.numel() == nodes.numel() + 1
    require(fits and 0 <= first < last <= 2 and k > 0)
    neighbors = nodes.new_empty((nodes.shape[0], width), dtype=dtype)
    return neighbors, torch.empty_like(neighbors)


@operator(fake=_empty)
def sample_fixed(
    offsets: Tensor,
    nodes: Tensor,
    pairs: Tensor,
    ends: Tensor | None,
    first: int,
    last: int,
    k: int,
    seed: int,
    starts: Tensor | None,
    width: int,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    """The sources and relations of k messages from rows [first, last) of each node's two; -1 for none.

    offsets, pairs: as `GraphIndex.incoming`; ends: their `line_ends`, for draws by weight; nodes: int64
    [size]. Returns two of [size, width], where width is k. With `starts`, nodes are [size, columns], and
    the i-th of them fills [starts[i], starts[i + 1]) of the flat result with at most k draws.
    """
    out = _empty(offsets, nodes, pairs, ends, first, last, k, seed, starts, width, dtype)
    kernel = kernel_for("sample_fixed", nodes)
    if kernel is None:
        _reference(offsets, nodes.flatten(), pairs, ends, (first, last), k, seed, starts, out)
        return out
    gaps = None if ends is None else room_for_gaps(ends, k, out[0].numel())
    size, count = nodes.numel(), offsets.numel() // 2
    kernel(offsets, pairs, ends, count, nodes.contiguous(), size, first, last, k, seed, starts, gaps, *out)
    return out


def _reference(
    offsets: Tensor,
    nodes: Tensor,
    pairs: Tensor,
    ends: Tensor | None,
    rows: tuple[int, int],
    k: int,
    seed: int,
    starts: Tensor | None,
    out: tuple[Tensor, Tensor],
) -> None:
    positions = torch.arange(len(nodes) + 1, device=nodes.device)
    starts = positions * k if starts is None else starts
    (begin, degrees), bits = spans(offsets, nodes, *rows), row_bits(seed, positions[:-1], k)
    if ends is None:
        places = begin[:, None] + picks(degrees, starts.diff(), bits)
    else:
        places = weighted_picks(ends, begin, degrees, starts.diff(), bits).places
    row, draw = rows_and_draws(starts, out[0].numel())
    none = degrees[row] == 0
    drawn = (pairs if len(pairs) else pairs.new_zeros(1, 2))[places[row, draw].masked_fill(none, 0)]
    for column, values in zip(out, drawn.T, strict=True):
        column.view(-1).copy_(values.masked_fill(none, -1))
