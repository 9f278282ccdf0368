"""Drawing at most k messages for each node, with weights that keep their sum unbiased."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.block_starts import block_starts
from kgdgl.ops.checks import require
from kgdgl.ops.draws import picks, row_bits, rows_and_draws, spans
from kgdgl.ops.grouping import Rows
from kgdgl.ops.registration import operator
from kgdgl.ops.weighted_draws import block_weights, room_for_gaps, weighted_picks

Columns = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


class Messages(NamedTuple):
    """Sampled messages, by target. `weight` is float32, `target` as asked for, and the others are int32."""

    source: Tensor  # the node's id in the graph
    relation: Tensor
    target: Tensor  # a position among the nodes that were asked for
    place: Tensor  # a position in `incoming.pairs`
    weight: Tensor


def sample_messages(
    incoming: Rows,
    nodes: Tensor,
    rows: tuple[int, int],
    k: int,
    seed: int,
    padded: bool,
    ends: Tensor | None = None,
    dtype: torch.dtype = torch.int32,
) -> Messages:
    """All of a node's messages in `rows` if it has at most k, or k is -1; else k of them.

    With `padded`, every node gets k, the spare ones of weight 0, so that no size is read from the device.
    ends: the messages' `line_ends`, for draws by weight.
    """
    offsets, pairs, _ = incoming
    if padded:
        size = nodes.numel() * k
        starts = torch.arange(0, size + 1, k, device=nodes.device)
    else:
        starts = block_starts(offsets, nodes, *rows, k)
        size = int(starts[-1])
    return Messages(*sample_block(offsets, nodes, pairs, ends, *rows, max(k, 0), seed, starts, size, dtype))


def _empty(
    offsets: Tensor,
    nodes: Tensor,
    pairs: Tensor,
    ends: Tensor | None,
    first: int,
    last: int,
    k: int,
    seed: int,
    starts: Tensor,
    size: int,
    dtype: torch.dtype,
) -> Columns:
    require(nodes.dim() == 1 and starts.shape[0] == nodes.shape[0] + 1 and 0 <= first < last <= 2 and k >= 0)
    like, source = torch.empty_like, pairs.new_empty(size)
    return source, like(source), like(source, dtype=dtype), like(source), like(source, dtype=torch.float32)


@operator(fake=_empty)
def sample_block(
    offsets: Tensor,
    nodes: Tensor,
    pairs: Tensor,
    ends: Tensor | None,
    first: int,
    last: int,
    k: int,
    seed: int,
    starts: Tensor,
    size: int,
    dtype: torch.dtype,
) -> Columns:
    """The columns of `Messages`. Node i fills [starts[i], starts[i + 1]) of their `size` places.

    k: the most places of any node that has more messages than places.
    """
    kernel = kernel_for("sample_block", nodes)
    if kernel is None:
        return _reference(offsets, nodes, pairs, ends, (first, last), k, seed, starts, size, dtype)
    out = _empty(offsets, nodes, pairs, ends, first, last, k, seed, starts, size, dtype)
    frontier = offsets, pairs, ends, offsets.numel() // 2, nodes.contiguous(), nodes.numel(), first, last
    kernel(*frontier, k, seed, starts, room_for_gaps(ends, k, size), *out)
    return out


def _reference(
    offsets: Tensor,
    nodes: Tensor,
    pairs: Tensor,
    ends: Tensor | None,
    rows: tuple[int, int],
    k: int,
    seed: int,
    starts: Tensor,
    size: int,
    dtype: torch.dtype,
) -> Columns:
    (begin, degrees), counts = spans(offsets, nodes, *rows), starts.diff()
    target, draw = rows_and_draws(starts, size)
    degree, count, real = degrees[target], counts[target], draw < degrees[target]
    place, weight = (begin[target] + draw) * real, real.float()
    if k:
        bits, at = row_bits(seed, nodes, k), (target, draw.clamp(max=k - 1))
        if ends is None:
            drawn = begin[target] + picks(degrees, counts, bits)[at]
            share = (degree.float().double() / count).float()
        else:
            drawn, width, length = (part[at] for part in weighted_picks(ends, begin, degrees, counts, bits))
            share = block_weights(draw, count, degree, width, length)
        place, weight = torch.where(degree > count, drawn, place), torch.where(degree > count, share, weight)
    source, relation = pairs[place].unbind(1)
    source = torch.where(real, source, nodes[target].int())
    return source, relation * real, target.to(dtype), place.int(), weight
