"""Drawing at most k messages for each node, with weights that keep their sum unbiased."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.block_starts import block_starts
from kgdgl.ops.checks import require
from kgdgl.ops.draws import picks, spans
from kgdgl.ops.grouping import Rows
from kgdgl.ops.registration import operator

Columns = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


class Messages(NamedTuple):
    """Sampled messages, by target. `weight` is float32 and the others are int32."""

    source: Tensor  # the node's id in the graph
    relation: Tensor
    target: Tensor  # a position among the nodes that were asked for
    place: Tensor  # a position in `incoming.pairs`
    weight: Tensor


def sample_messages(
    incoming: Rows, nodes: Tensor, rows: tuple[int, int], k: int, seed: int, padded: bool
) -> Messages:
    """All of a node's messages in `rows` if it has at most k, or k is -1; else k of them.

    With `padded`, every node gets k, the spare ones of weight 0, so that no size is read from the device.
    """
    if padded:
        starts, size = torch.arange(len(nodes) + 1, device=nodes.device) * k, len(nodes) * k
    else:
        starts = block_starts(incoming.offsets, nodes, *rows, k)
        size = int(starts[-1])
    return Messages(*_sample_block(incoming.offsets, incoming.pairs, nodes, *rows, k, seed, starts, size))


def _empty(
    offsets: Tensor,
    pairs: Tensor,
    nodes: Tensor,
    first: int,
    last: int,
    k: int,
    seed: int,
    starts: Tensor,
    size: int,
) -> Columns:
    require(nodes.dim() == 1 and starts.shape[0] == nodes.shape[0] + 1 and 0 <= first < last <= 2 and k != 0)
    source, relation, target, place = (pairs.new_empty(size) for _ in range(4))
    return source, relation, target, place, pairs.new_empty(size, dtype=torch.float32)


@operator(fake=_empty)
def _sample_block(
    offsets: Tensor,
    pairs: Tensor,
    nodes: Tensor,
    first: int,
    last: int,
    k: int,
    seed: int,
    starts: Tensor,
    size: int,
) -> Columns:
    kernel = kernel_for("sample_block", nodes)
    if kernel is None:
        return _reference(offsets, pairs, nodes, first, last, k, seed, starts, size)
    out = _empty(offsets, pairs, nodes, first, last, k, seed, starts, size)
    kernel(
        offsets, pairs, len(offsets) // 2, nodes.contiguous(), len(nodes), first, last, k, seed, starts, *out
    )
    return out


def _reference(
    offsets: Tensor,
    pairs: Tensor,
    nodes: Tensor,
    first: int,
    last: int,
    k: int,
    seed: int,
    starts: Tensor,
    size: int,
) -> Columns:
    begin, degrees = spans(offsets, nodes, first, last)
    target = torch.repeat_interleave(starts.diff(), output_size=size)
    draw = torch.arange(size, device=nodes.device) - starts[target]
    degree = degrees[target]
    real = draw < degree
    weight = real.float()
    if k > 0:
        draw = torch.where(degree > k, picks(degrees, nodes, k, seed)[target, draw], draw)
        weight = torch.where(degree > k, (degree.float().double() / k).float(), weight)
    place = (begin[target] + draw) * real
    source, relation = pairs[place].unbind(1)
    return torch.where(real, source, nodes[target].int()), relation * real, target.int(), place.int(), weight
