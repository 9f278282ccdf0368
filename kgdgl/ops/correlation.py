"""Circular correlation."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.declaration import MAX_DIM
from kgdgl.errors import InputError
from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.registration import differentiable, operator

_MAX_DIRECT_DIM = 512  # the CUDA kernel's work grows as d², and torch.fft's as d log d


def circular_correlation(a: Tensor, b: Tensor) -> Tensor:
    """out[..., k] = Σ_i a[..., i] · b[..., (i + k) % d], for any d. The leading dimensions broadcast.

    It has derivatives of every order.

    >>> circular_correlation(torch.tensor([0.0, 1, 0, 0]), torch.tensor([1.0, 2, 3, 4]))
    tensor([2., 3., 4., 1.])
    """
    dtype = torch.promote_types(a.dtype, b.dtype)
    return _circular_correlation(a.to(dtype), b.to(dtype), False)


def _empty(a: Tensor, b: Tensor, reverse: bool) -> Tensor:
    if not a.is_floating_point() or (a.dtype, a.device) != (b.dtype, b.device):
        raise InputError(
            f"Correlation needs real floats on one device, not {a.dtype} on {a.device} "
            f"and {b.dtype} on {b.device}."
        )
    if a.dim() and a.shape == b.shape:
        return a.new_empty(a.shape)
    clash = any(m != n and 1 not in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))
    if clash or not a.dim() or a.shape[-1:] != b.shape[-1:]:
        raise InputError(
            f"Shapes {list(a.shape)} and {list(b.shape)} must end in one width, and broadcast before it."
        )
    return a.new_empty(torch.broadcast_tensors(a, b)[0].shape)


@operator(fake=_empty)
def _circular_correlation(a: Tensor, b: Tensor, reverse: bool) -> Tensor:
    """With `reverse`, a[..., -i] stands for a[..., i], which gives the circular convolution."""
    out, dim = _empty(a, b, reverse), a.shape[-1]
    kernel = kernel_for("circular_correlation", a)
    if not out.numel():
        return out
    if kernel is None or dim > (_MAX_DIRECT_DIM if cuda_serves(a) else MAX_DIM):
        return out.copy_(_reference(a, b, reverse))
    sums = torch.empty_like(out, dtype=torch.float32) if out.dtype != torch.float32 else out
    first, second = _cycled_rows(a, out.shape), _cycled_rows(b, out.shape)
    kernel(first, second, len(first), len(second), out.numel() // dim, dim, reverse, sums)
    return sums.to(out.dtype)


def _cycled_rows(tensor: Tensor, shape: torch.Size) -> Tensor:
    """A matrix whose rows, repeated from the top as often as needed, are `tensor` broadcast to `shape`."""
    if tensor.shape != shape:
        while tensor.dim() > 1 and len(tensor) == 1:
            tensor = tensor[0]
        tensor = tensor.expand(shape[-tensor.dim() :])
    rows = tensor.reshape(-1, shape[-1]).contiguous()
    return rows if cuda_serves(rows) else rows.float()


def _reference(a: Tensor, b: Tensor, reverse: bool) -> Tensor:
    precise = torch.promote_types(a.dtype, torch.float32)
    # Some builds of MKL refuse the stride of 0 that a broadcast leaves.
    first, second = (torch.fft.rfft(part.to(precise).contiguous()) for part in (a, b))
    return torch.fft.irfft((first if reverse else first.conj_physical()) * second, a.shape[-1])


def _keep(ctx: Any, inputs: tuple[Tensor, Tensor, bool], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.reverse = inputs[2]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b = ctx.saved_tensors
    for_a = for_b = None
    if ctx.needs_input_grad[0]:
        first, second = (b, grad) if ctx.reverse else (grad, b)
        for_a = _circular_correlation(first, second, False).sum_to_size(a.shape)
    if ctx.needs_input_grad[1]:
        for_b = _circular_correlation(a, grad, not ctx.reverse).sum_to_size(b.shape)
    return for_a, for_b, None


differentiable(_circular_correlation, setup=_keep, backward=_backward, any_order=True)
