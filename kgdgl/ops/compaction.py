"""Numbering the nodes that a block touches."""

import torch
from torch import Tensor

from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.block_starts import sum_scratch
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator
from kgdgl.ops.sorting import sort_scratch


def _empty(
    targets: Tensor, sources: Tensor, num_nodes: int, dtype: torch.dtype, filled: bool
) -> tuple[Tensor, Tensor, Tensor]:
    require(targets.dim() == sources.dim() == 1)
    size = sources.shape[0]
    nodes = targets.new_empty(targets.shape[0] + size)
    return nodes, sources.new_empty(size, dtype=dtype), targets.new_empty(())


@operator(fake=_empty)
def compact(
    targets: Tensor, sources: Tensor, num_nodes: int, dtype: torch.dtype, filled: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The targets and then the other sources by id; each source's place there, as `dtype`; their number.

    targets: int64; sources: int32; both in [0, num_nodes). A source may be -1, which is then its place too.
    Past their number the nodes are -1 if `filled`, and otherwise anything.
    """
    kernel = kernel_for("compact", targets)
    if kernel is None:
        return _reference(targets, sources, dtype)
    out = _empty(targets, sources, num_nodes, dtype, filled)
    given = targets.contiguous(), targets.numel(), sources.contiguous(), sources.numel()
    scratch: tuple[Tensor | None, ...] = None, None, None
    if cuda_serves(targets):
        total = out[0].numel()
        scratch = sort_scratch(sources, total), sum_scratch(targets), sources.new_empty(2 * total)
    kernel(*given, num_nodes, filled, *scratch, *out)
    return out


def _reference(targets: Tensor, sources: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """It serves GPUs that lack the kernels, so no size depends on the ids."""
    ids, given = torch.cat([targets.int(), sources]), len(targets)
    ordered, order = ids.sort(stable=True)
    first = torch.searchsorted(ordered, ids)
    positions = torch.arange(len(ids), device=ids.device)
    added = (first[order] == positions) & (order >= given) & (ordered >= 0)
    places = torch.where(added, given - 1 + added.cumsum(0), order)[first].masked_fill_(ids < 0, -1)
    # Padding lands in a spare last place.
    nodes = torch.cat([targets, targets.new_full((len(sources) + 1,), -1)]).index_put_((places,), ids.long())
    return nodes[:-1].clone(), places[given:].to(dtype, copy=True), given + added.sum()
