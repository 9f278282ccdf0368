"""Sorting a batch's ids."""

import torch
from torch import Tensor

from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator

_DIGIT_COUNTS = 256 * 256  # kSortTiles · kBlock in csrc/cuda/radix_sort.h


def sort_scratch(like: Tensor, size: int) -> Tensor | None:
    """The room that a CUDA kernel needs to sort so many keys."""
    return like.new_empty(2 * size + _DIGIT_COUNTS, dtype=torch.int32) if cuda_serves(like) else None


def _empty(ids: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    require(ids.dim() == 1)
    return ids.new_empty(ids.shape), ids.new_empty(ids.shape)


@operator(fake=_empty)
def sorted_ids(ids: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """`ids.sort(stable=True)`, for int64 ids in [-1, limit)."""
    kernel = kernel_for("sort_ids", ids)
    if kernel is None:
        values, order = torch.sort(ids, stable=True)
        return values, order
    out = _empty(ids, limit)
    kernel(ids.contiguous(), ids.numel(), limit, sort_scratch(ids, ids.numel()), *out)
    return out
