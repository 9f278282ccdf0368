"""Batch norm in training and then tanh, with no matrix between the two."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import differentiable, operator


def _empty(values: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    require(values.dim() == 2 and values.shape[0] > 0 and weight.shape == bias.shape == values.shape[1:])
    return values.new_empty(values.shape), weight.new_empty(weight.shape), weight.new_empty(weight.shape)


@operator(fake=_empty)
def normalised_tanh(
    values: Tensor, weight: Tensor, bias: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The result for float32 values [rows, d], and each column's mean and variance, without gradients."""
    out, kernel = _empty(values, weight, bias, epsilon), kernel_for("normalised_tanh", values)
    if kernel is None:
        variance, mean = torch.var_mean(values, 0, correction=0)
        return ((values - mean) * (weight * (variance + epsilon).rsqrt()) + bias).tanh(), mean, variance
    kernel(*map(Tensor.contiguous, (values, weight, bias)), *values.shape, epsilon, *out)
    return out


def _empty_gradients(grad: Tensor, saved: list[Tensor], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    return _empty(grad, saved[1], saved[1], epsilon)


@operator(fake=_empty_gradients)
def _normalised_tanh_backward(
    grad: Tensor, saved: list[Tensor], epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    kernel = kernel_for("normalised_tanh_backward", grad)
    if kernel is not None:
        grads = _empty_gradients(grad, saved, epsilon)
        kernel(*map(Tensor.contiguous, (grad, *saved)), *grad.shape, epsilon, *grads)
        return grads
    values, weight, out, mean, variance = saved
    slopes, inverse = grad * (1 - out.square()), (variance + epsilon).rsqrt()
    standard = (values - mean) * inverse
    for_weight, for_bias = (slopes * standard).sum(0), slopes.sum(0)
    return weight * inverse * (slopes - (for_bias + standard * for_weight) / len(grad)), for_weight, for_bias


def _keep(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor, float], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(*inputs[:2], *output)
    ctx.epsilon = inputs[3]


def _backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    return *_normalised_tanh_backward(grad, list(ctx.saved_tensors), ctx.epsilon), None


differentiable(normalised_tanh, setup=_keep, backward=_backward)
