"""Grouping pairs of ids into CSR rows."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator
from kgdgl.ops.sorting import sort_scratch


class Rows(NamedTuple):
    """Row r holds `pairs[offsets[r]:offsets[r + 1]]`, and `order` says where each pair came from.

    offsets: int64 [rows + 1]; pairs: int32 [size, 2]; order: int32 [size].
    """

    offsets: Tensor
    pairs: Tensor
    order: Tensor


def grouped(keys: Tensor, first: Tensor, second: Tensor, rows: int) -> Rows:
    """The pairs (first, second) by key, in their given order within a row. Keys must be in [0, rows)."""
    return Rows(*_group_by(keys.int(), first.int(), second.int(), rows))


def _empty(keys: Tensor, first: Tensor, second: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    size = keys.shape[0]
    require(keys.shape == first.shape == second.shape == (size,))
    return keys.new_empty(rows + 1, dtype=torch.int64), keys.new_empty(size, 2), keys.new_empty(size)


@operator(fake=_empty)
def _group_by(keys: Tensor, first: Tensor, second: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    kernel = kernel_for("group_by", keys)
    if kernel is None:
        return _reference(keys, first, second, rows)
    out = _empty(keys, first, second, rows)
    columns = keys.contiguous(), first.contiguous(), second.contiguous()
    kernel(*columns, len(keys), rows, sort_scratch(keys, len(keys)), *out)
    return out


def _reference(keys: Tensor, first: Tensor, second: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    sorted_keys, order = keys.sort(stable=True)
    offsets = torch.searchsorted(sorted_keys, torch.arange(rows + 1, dtype=keys.dtype, device=keys.device))
    return offsets, torch.stack([first[order], second[order]], dim=1), order.int()
