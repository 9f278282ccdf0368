"""The product of many rows and a layer's weights, on a CPU.

Unlike oneDNN's, these kernels take any number of rows and need no transposed copy for the weights' gradient.
"""

from typing import Any

from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import differentiable, operator


def _empty(values: Tensor, weight: Tensor) -> Tensor:
    require(values.dim() == weight.dim() == 2 and values.shape[1] == weight.shape[0])
    return values.new_empty(values.shape[0], weight.shape[1])


@operator(fake=_empty)
def tall_product(values: Tensor, weight: Tensor) -> Tensor:
    """`values @ weight`, in float32."""
    out, kernel = _empty(values, weight), kernel_for("tall_product", values)
    if kernel is None:
        return values @ weight
    kernel(values.contiguous(), weight.contiguous(), *values.shape, weight.shape[1], out)
    return out


def _empty_gradient(values: Tensor, grad: Tensor) -> Tensor:
    return _empty(values.T, grad)


@operator(fake=_empty_gradient)
def _tall_gradient(values: Tensor, grad: Tensor) -> Tensor:
    out, kernel = _empty_gradient(values, grad), kernel_for("tall_gradient", values)
    if kernel is None or not len(values):
        return values.T @ grad
    kernel(values.contiguous(), grad.contiguous(), *values.shape, grad.shape[1], out)
    return out


def _keep(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (values, weight), needs, grad = ctx.saved_tensors, ctx.needs_input_grad, grad.contiguous()
    for_weight = _tall_gradient(values, grad) if needs[1] else None
    return tall_product(grad, weight.T) if needs[0] else None, for_weight


differentiable(tall_product, setup=_keep, backward=_backward)
