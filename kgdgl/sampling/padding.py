"""Numbering a batch's nodes. Reading how many there are would wait for a GPU, so there they are padded.

Padding repeats nodes that the batch has anyway, so it reads and updates no other row of a table. The mask
`real` keeps it out of every sum over rows. Or, from `packed`, it is -1, whose gradient the optimisers skip.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.compaction import compact
from kgdgl.ops.products import rounded_up

UNPADDED_DEVICES = {"cpu"}


class Numbered(NamedTuple):
    """nodes: int64 [size]; places: where each source is among them; real: [size], or None for all."""

    nodes: Tensor
    places: Tensor
    real: Tensor | None


def pads(like: Tensor) -> bool:
    """Whether batches on that tensor's device are padded."""
    return like.device.type not in UNPADDED_DEVICES


def numbered(
    targets: Tensor,
    sources: Tensor,
    num_nodes: int,
    padded: bool,
    rounded: bool = False,
    dtype: torch.dtype = torch.int32,
) -> Numbered:
    """The int64 `targets`, then the other int32 `sources` by id, then any padding. The places are `dtype`.

    It pads to the most nodes that there can be, or, if only `rounded`, to one of few sizes.
    """
    nodes, places, count = compact(targets, sources, num_nodes, dtype, False)
    if not (padded or rounded):
        return Numbered(nodes[: int(count)], places, None)
    size = min(len(nodes), len(targets) + num_nodes) if padded else rounded_up(int(count))
    rows = torch.arange(size, device=nodes.device)
    return Numbered(nodes.index_select(0, rows % count), places, rows < count)


def distinct(ids: Tensor, num_nodes: int, rounded: bool = False) -> Numbered:
    """The distinct ones of `ids` [size]. A -1 among them takes another's place, and adds no node."""
    ids = torch.where(ids < 0, ids.max().clamp(min=0), ids) if len(ids) else ids
    return numbered(ids.new_empty(0, dtype=torch.int64), ids.int(), num_nodes, pads(ids), rounded)


def packed(ids: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """The distinct ones of int32 `ids`, in order and padded with -1, and their places. That of -1 is -1."""
    nodes, places, count = compact(_no_ids(ids.device), ids, num_nodes, torch.int32, pads(ids))
    return nodes[: num_nodes if pads(ids) else int(count)], places


@functools.cache
def _no_ids(device: torch.device) -> Tensor:
    return torch.empty(0, dtype=torch.int64, device=device)


def real_sum(values: Tensor, real: Tensor | None) -> Tensor:
    """The sum of one value for each node, without the padding's."""
    return values.sum() if real is None else torch.where(real, values, 0).sum()
