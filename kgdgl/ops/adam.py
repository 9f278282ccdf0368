"""One Adam step, on many whole tensors at once or on some rows of a table."""

import struct
from array import array

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator
from kgdgl.ops.sorting import sorted_ids

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
_ENTRY = struct.Struct("5Pqd")  # AdamTensor in csrc/core/adam.h


@operator(fake=lambda *_: None, mutates=("first", "weights", "means", "squares", "steps"))
def _dense_adam(
    first: Tensor,
    weights: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    steps: list[Tensor],
    grads: list[Tensor],
    rates: list[float],
) -> None:
    kernel, entries, device = kernel_for("dense_adam", first), array("b"), first.device
    for weight, mean, square, count, grad, lr in zip(
        weights, means, squares, steps, grads, rates, strict=True
    ):
        require(weight.shape == mean.shape == square.shape == grad.shape and weight.device == device)
        if kernel and _are_plain_floats(weight, mean, square, count, grad):
            addresses = weight.data_ptr(), mean.data_ptr(), square.data_ptr(), count.data_ptr()
            entries.frombytes(_ENTRY.pack(*addresses, grad.data_ptr(), weight.numel(), lr))
        else:
            _reference(weight, mean, square, count, grad, lr)
    if kernel and entries:
        kernel(steps[0], entries.buffer_info()[0], len(entries) // _ENTRY.size, _BETA1, _BETA2, _EPSILON)


def dense_adam(updates: list[tuple[Tensor, Tensor, Tensor, Tensor, Tensor, float]]) -> None:
    """Update weights of one device in one call. Each is (weight, mean, square, steps, gradient, lr).

    `steps` is a float32 scalar that counts the weight's steps.
    """
    if updates:
        _dense_adam(updates[0][0], *map(list, zip(*updates, strict=True)))


@operator(fake=lambda *_: None, mutates=("table", "means", "squares", "steps"))
def row_adam(
    table: Tensor, means: Tensor, squares: Tensor, steps: Tensor, grads: Tensor, ids: Tensor, lr: float
) -> None:
    """Update the rows `ids` and their moments alone.

    grads: [len(ids), d]. Those of a repeated row add up, and those of -1 are skipped.
    """
    require(table.shape == means.shape == squares.shape and steps.numel() == 1)
    require(table.dim() == 2 and grads.shape == (len(ids), table.shape[1]))
    kernel, (ids, order) = kernel_for("row_adam", table), sorted_ids(ids, len(table))
    if kernel is not None:
        rates = lr, _BETA1, _BETA2, _EPSILON
        kernel(table, means, squares, steps, grads.contiguous(), ids, order, *grads.shape, *rates)
        return
    # Each repeat of a row gets the row's whole sum, so that a GPU need not be asked how many rows there are.
    first = torch.searchsorted(ids, ids)
    sums = torch.zeros_like(grads).index_add_(0, first, grads[order])[first]
    ids, sums = ids.where(ids >= 0, ids[-1:]), sums.where(ids[:, None] >= 0, sums[-1:])
    weight, mean, square = parts = [whole.index_select(0, ids) for whole in (table, means, squares)]
    _reference(weight, mean, square, steps, sums, lr)
    for whole, part in zip((table, means, squares), parts, strict=True):
        whole.index_copy_(0, ids, part)


def _are_plain_floats(*tensors: Tensor) -> bool:
    for tensor in tensors:  # noqa: SIM110 (a generator would take twice as long)
        if tensor.dtype is not torch.float32 or not tensor.is_contiguous():
            return False
    return True


def _reference(weight: Tensor, mean: Tensor, square: Tensor, steps: Tensor, grad: Tensor, lr: float) -> None:
    step = steps.add_(1).double()
    mean.lerp_(grad, 1 - _BETA1)
    square.lerp_(grad * grad, 1 - _BETA2)
    weight -= lr / (1 - _BETA1**step) * mean / ((square / (1 - _BETA2**step)).sqrt() + _EPSILON)
