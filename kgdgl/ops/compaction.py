"""Numbering the nodes that a block touches."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator


def compacted(targets: Tensor, sources: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """The targets followed by the other sources as they first appear, and each source's position there.

    targets: int64; sources: int32; both in [0, num_nodes). Returns int64 ids and int32 positions.
    """
    nodes, local, count = _compact(targets, sources, num_nodes)
    return nodes[: int(count)], local


def _empty(targets: Tensor, sources: Tensor, num_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    require(targets.dim() == sources.dim() == 1)
    size = sources.shape[0]
    return targets.new_empty(targets.shape[0] + size), sources.new_empty(size), targets.new_empty(())


@operator(fake=_empty)
def _compact(targets: Tensor, sources: Tensor, num_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Only the first `count` nodes are written."""
    kernel = kernel_for("compact", targets)
    if kernel is None:
        return _reference(targets, sources)
    out = _empty(targets, sources, num_nodes)
    slots = 4 << len(out[0]).bit_length()  # under a quarter full, so that few look-ups collide
    table = sources.new_empty(min(slots, num_nodes))
    kernel(
        targets.contiguous(), len(targets), sources.contiguous(), len(sources), num_nodes, table, slots, *out
    )
    return out


def _reference(targets: Tensor, sources: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    ids = torch.cat([targets, sources])
    positions = torch.arange(len(ids), device=ids.device)
    group = ids.unique(return_inverse=True)[1]
    first = torch.full_like(ids, len(ids)).scatter_reduce(0, group, positions, "amin")[group]
    kept = (first == positions) | (positions < len(targets))
    local = (kept.cumsum(0) - 1)[first[len(targets) :]]
    return torch.cat([ids[kept], ids[~kept]]), local.int(), kept.sum()
