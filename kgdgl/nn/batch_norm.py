"""Batch norm whose statistics leave padding out, and a layer's activation after it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from kgdgl.ops.activation import activated, is_own_tanh
from kgdgl.ops.normalised_tanh import normalised_tanh


def normalised_and_activated(
    norm: nn.BatchNorm1d, values: Tensor, real: Tensor | None, activation: Callable[[Tensor], Tensor] | None
) -> Tensor:
    """`activation(batch_normalised(norm, values, real))`."""
    if real is not None or len(values) < 2 or not (is_own_tanh(values, activation) and _is_stock(norm)):
        return activated(batch_normalised(norm, values, real), activation)
    out, mean, variance = normalised_tanh(values, norm.weight, norm.bias, norm.eps)
    track_statistics(norm, mean, variance * (len(values) / (len(values) - 1)))
    return out


def _is_stock(norm: nn.BatchNorm1d) -> bool:
    """Whether it is training as the layer made it. A user may have put in another, or hooked this one."""
    hooks = norm._forward_hooks or norm._forward_pre_hooks or norm._backward_hooks
    return (
        type(norm) is nn.BatchNorm1d
        and norm.training
        and norm.affine
        and norm.track_running_stats
        and not hooks
    )


def batch_normalised(norm: nn.BatchNorm1d, values: Tensor, real: Tensor | None) -> Tensor:
    """`norm(values)`, as if the batch had only the rows that the mask `real` marks."""
    if real is None or not norm.training:
        return norm(values)
    precise, count, real = values.to(norm.weight.dtype), real.sum(), real[:, None]
    mean = torch.where(real, precise, 0).sum(0) / count
    squares = torch.where(real, precise - mean, 0).square().sum(0)
    track_statistics(norm, mean, squares / (count - 1).clamp(min=1))
    scale = norm.weight * (squares / count + norm.eps).rsqrt()
    return torch.addcmul(norm.bias, precise - mean, scale).to(values.dtype)


@torch.no_grad()
def track_statistics(norm: nn.BatchNorm1d | nn.BatchNorm2d, mean: Tensor, variance: Tensor) -> None:
    """Move the running statistics towards a batch's."""
    assert norm.running_mean is not None and norm.running_var is not None
    assert norm.num_batches_tracked is not None
    batches = norm.num_batches_tracked.add_(1)
    share = 1 / batches if norm.momentum is None else norm.momentum
    norm.running_mean.lerp_(mean, share)
    norm.running_var.lerp_(variance, share)
