"""Numbering the nodes that a block touches."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator


def _empty(
    targets: Tensor, sources: Tensor, num_nodes: int, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    require(targets.dim() == sources.dim() == 1)
    size = sources.shape[0]
    nodes = targets.new_empty(targets.shape[0] + size)
    return nodes, sources.new_empty(size, dtype=dtype), targets.new_empty(())


@operator(fake=_empty)
def compact(
    targets: Tensor, sources: Tensor, num_nodes: int, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    """The targets and then the other sources by id; each source's place there, as `dtype`; their number.

    targets: int64; sources: int32; both in [0, num_nodes). Past that number, the nodes hold no ids.
    """
    kernel = kernel_for("compact", targets)
    if kernel is None:
        return _reference(targets, sources, dtype)
    out = _empty(targets, sources, num_nodes, dtype)
    kernel(targets.contiguous(), targets.numel(), sources.contiguous(), sources.numel(), num_nodes, *out)
    return out


def _reference(targets: Tensor, sources: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """It serves GPUs too, so no size depends on the ids."""
    ids, given = torch.cat([targets.int(), sources]), len(targets)
    ordered, order = ids.sort(stable=True)
    first = torch.searchsorted(ordered, ids)
    added = (first[order] == torch.arange(len(ids), device=ids.device)) & (order >= given)
    places = torch.where(added, given - 1 + added.cumsum(0), order)[first]
    return ids.scatter(0, places, ids).long(), places[given:].to(dtype, copy=True), given + added.sum()
