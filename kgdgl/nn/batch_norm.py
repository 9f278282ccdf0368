"""Batch norm whose statistics leave padding out, and a layer's activation after it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from kgdgl.ops.activation import activated, is_own_tanh
from kgdgl.ops.normalised_tanh import moments_of, normalised, normalised_tanh


def normalised_and_activated(
    norm: nn.BatchNorm1d, values: Tensor, real: Tensor | None, activation: Callable[[Tensor], Tensor] | None
) -> Tensor:
    """`activation(batch_normalised(norm, values, real))`."""
    if real is None:  # a GPU then keeps torch's own two operators
        fuses = is_own_tanh(values, activation)
    else:
        fuses = activation is torch.tanh and values.dtype != torch.float64
    if not (fuses and len(values) > 1 and _is_stock(norm)):
        return activated(batch_normalised(norm, values, real), activation)
    out, moments = normalised_tanh(values.float(), real, norm.weight, norm.bias, norm.eps)
    track_statistics(norm, moments[0], moments[2])
    return out.to(values.dtype)


def _is_stock(norm: nn.BatchNorm1d) -> bool:
    """Whether it is training as the layer made it. A user may have put in another, or hooked this one."""
    hooks = norm._forward_hooks or norm._forward_pre_hooks or norm._backward_hooks
    return (
        type(norm) is nn.BatchNorm1d
        and norm.training
        and norm.affine
        and norm.track_running_stats
        and norm.weight.dtype == torch.float32
        and not hooks
    )


def batch_normalised(norm: nn.BatchNorm1d, values: Tensor, real: Tensor | None) -> Tensor:
    """`norm(values)`, as if the batch had only the rows that the mask `real` marks."""
    if real is None or not norm.training:
        return norm(values)
    precise = values.to(norm.weight.dtype)
    moments = moments_of(precise, real)
    track_statistics(norm, moments[0], moments[2])
    return normalised(precise, moments, norm.weight, norm.bias, norm.eps).to(values.dtype)


@torch.no_grad()
def track_statistics(norm: nn.BatchNorm1d | nn.BatchNorm2d, mean: Tensor, variance: Tensor) -> None:
    """Move the running statistics towards a batch's."""
    assert norm.running_mean is not None and norm.running_var is not None
    assert norm.num_batches_tracked is not None
    batches = norm.num_batches_tracked.add_(1)
    share = 1 / batches if norm.momentum is None else norm.momentum
    norm.running_mean.lerp_(mean, share)
    norm.running_var.lerp_(variance, share)
