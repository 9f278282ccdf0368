"""Batch norm in training and then tanh, with no matrix between the two."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import differentiable, operator


def moments_of(values: Tensor, real: Tensor | None) -> Tensor:
    """[3, d]: over the `real` rows, each column's mean, its variance, and that with Bessel's correction."""
    real = _mask(values, real)
    count = real.sum()
    mean = torch.where(real, values, 0).sum(0) / count
    squares = torch.where(real, values - mean, 0).square().sum(0)
    return torch.stack([mean, squares / count, squares / (count - 1).clamp(min=1)])


def normalised(values: Tensor, moments: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    """The batch norm of `values`, given their `moments_of`."""
    return torch.addcmul(bias, values - moments[0], weight * (moments[1] + epsilon).rsqrt())


def _empty(
    values: Tensor, real: Tensor | None, weight: Tensor, bias: Tensor, *_: Any
) -> tuple[Tensor, Tensor]:
    require(values.dim() == 2 and values.shape[0] > 0 and weight.shape == bias.shape == values.shape[1:])
    require(real is None or (real.shape == values.shape[:1] and real.dtype == torch.bool))
    return values.new_empty(values.shape), values.new_empty(3, values.shape[1])


@operator(fake=_empty)
def normalised_tanh(
    values: Tensor, real: Tensor | None, weight: Tensor, bias: Tensor, epsilon: float
) -> tuple[Tensor, Tensor]:
    """The result for float32 values [rows, d], and their `moments_of`, which have no gradient."""
    out, kernel = _empty(values, real, weight, bias), kernel_for("normalised_tanh", values)
    if kernel is None:
        moments = moments_of(values, real)
        return normalised(values, moments, weight, bias, epsilon).tanh(), moments
    kernel(*_plain(values, real, weight, bias), *values.shape, epsilon, *_runs(values), *out)
    return out


def _empty_gradients(grad: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return grad.new_empty(grad.shape), grad.new_empty(grad.shape[1]), grad.new_empty(grad.shape[1])


@operator(fake=_empty_gradients)
def _normalised_tanh_backward(
    grad: Tensor,
    values: Tensor,
    real: Tensor | None,
    weight: Tensor,
    out: Tensor,
    moments: Tensor,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    kernel = kernel_for("normalised_tanh_backward", grad)
    if kernel is not None:
        grads = _empty_gradients(grad)
        kernel(*_plain(grad, values, real, weight, out, moments), *grad.shape, epsilon, *_runs(grad), *grads)
        return grads
    real, slopes, inverse = _mask(values, real), grad * (1 - out.square()), (moments[1] + epsilon).rsqrt()
    standard = (values - moments[0]) * inverse
    for_weight, for_bias = (slopes * standard).sum(0), slopes.sum(0)
    through_moments = torch.where(real, for_bias + standard * for_weight, 0) / real.sum()
    return weight * inverse * (slopes - through_moments), for_weight, for_bias


def _mask(values: Tensor, real: Tensor | None) -> Tensor:
    return values.new_ones(len(values), 1, dtype=torch.bool) if real is None else real[:, None]


def _plain(*tensors: Tensor | None) -> list[Tensor | None]:
    """Contiguous, with a mask as bytes."""
    return [
        each if each is None else (each.view(torch.uint8) if each.dtype == torch.bool else each).contiguous()
        for each in tensors
    ]


def _runs(values: Tensor) -> tuple[int, Tensor]:
    """The length of a run of rows, and room for the runs' sums. On a GPU, one thread adds up a column's."""
    run = max(16, len(values) >> 10) if cuda_serves(values) else 64
    return run, values.new_empty(-(-len(values) // run), 3, values.shape[1])


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:3], *output)
    ctx.epsilon = inputs[4]


def _backward(ctx: Any, grad: Tensor | None, _: Tensor | None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * 5
    values, real, weight, out, moments = ctx.saved_tensors
    for_values, *for_weights = _normalised_tanh_backward(
        grad, values, real, weight, out, moments, ctx.epsilon
    )
    return for_values, None, *for_weights, None


differentiable(normalised_tanh, setup=_keep, backward=_backward)
