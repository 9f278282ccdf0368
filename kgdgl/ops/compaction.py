"""Numbering the nodes that a block touches."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator


def _empty(targets: Tensor, sources: Tensor, num_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    require(targets.dim() == sources.dim() == 1)
    size = sources.shape[0]
    return targets.new_empty(targets.shape[0] + size), sources.new_empty(size), targets.new_empty(())


@operator(fake=_empty)
def compact(targets: Tensor, sources: Tensor, num_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The targets and then the other sources as they first appear; each source's place there; their number.

    targets: int64; sources: int32; both in [0, num_nodes). Past that number, the nodes hold no ids.
    """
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
    """It serves GPUs too, so no size depends on the ids."""
    ids = torch.cat([targets, sources])
    ordered, order = ids.sort(stable=True)
    first, positions = order[torch.searchsorted(ordered, ids)], torch.arange(len(ids), device=ids.device)
    kept = (first == positions) | (positions < len(targets))
    places = kept.cumsum(0) - 1
    nodes = torch.zeros_like(ids).scatter_(0, torch.where(kept, places, places[first]), ids)
    return nodes, places[first[len(targets) :]].int(), kept.sum()
