"""A layer's activation. On a CPU, torch's tanh takes ten times as long as a pass over the values."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.registration import differentiable, is_plain, operator


def activated(values: Tensor, activation: Callable[[Tensor], Tensor] | None) -> Tensor:
    """`activation(values)`, or `values` if there is none."""
    if is_own_tanh(values, activation):
        return _tanh(values.contiguous())
    return values if activation is None else activation(values)


def is_own_tanh(values: Tensor, activation: Callable[[Tensor], Tensor] | None) -> bool:
    """Whether the activation is tanh, of values that the kernels take."""
    return activation is torch.tanh and is_plain(values) and values.is_cpu and values.dtype == torch.float32


@operator(fake=torch.empty_like)
def _tanh(values: Tensor) -> Tensor:
    kernel = kernel_for("tanh_values", values)
    if kernel is None:
        return values.tanh()
    kernel(values, values.numel(), out := torch.empty_like(values))
    return out


def _setup(ctx: Any, inputs: object, output: Tensor) -> None:
    ctx.save_for_backward(output)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor]:
    return (torch.ops.aten.tanh_backward(grad, *ctx.saved_tensors),)


differentiable(_tanh, setup=_setup, backward=_backward, any_order=True)
