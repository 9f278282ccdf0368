"""Checks that entry points and operators make, so that kernels need not."""

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.ops.backends import kernel_for
from kgdgl.ops.registration import is_plain, operator


def check_ids(ids: Tensor, limit: int, what: str) -> None:
    """Raise unless `ids` are int32 or int64 in [0, limit). On a GPU this waits for the device."""
    if ids.dtype not in (torch.int32, torch.int64):
        raise InputError(f"{what} ids must be int32 or int64, not {ids.dtype}.")
    if ids.numel() and not _seen_in_range(ids, limit):
        lowest, highest = torch.aminmax(ids)
        for extreme in lowest.item(), highest.item():
            if not 0 <= extreme < limit:
                raise InputError(f"{what} id {extreme} is out of range: ids run from 0 to {limit - 1}.")


def _seen_in_range(ids: Tensor, limit: int) -> bool:
    """Whether the kernel passes them, which takes a fraction of the time of torch's three calls."""
    kernel = kernel_for("check_ids", ids) if is_plain(ids) and ids.is_contiguous() else None
    if kernel is None:
        return False
    try:
        kernel(ids, ids.numel(), limit)
    except IndexError:
        return False
    return True


@operator(fake=lambda ids, limit: ids.new_empty(ids.shape, dtype=torch.int64))
def checked_nodes(ids: Tensor, limit: int) -> Tensor:
    """An int64 copy of `ids`, after `check_ids`. As an operator, it checks in a compiled function too."""
    check_ids(ids, limit, "Node")
    return ids.to(torch.int64, memory_format=torch.contiguous_format, copy=True)


def require(condition: bool) -> None:
    """Like `torch._check`, whose first call imports sympy, which takes longer than a whole query."""
    if not condition:
        raise RuntimeError("The shapes or sizes of an operator's arguments do not fit.")
