"""Nodes' degrees when each user weighs the relations in their own way."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import differentiable, operator


def weighted_degrees(weights: Tensor, nodes: Tensor, offsets: Tensor, pairs: Tensor) -> Tensor:
    """D[j] = 1 + Σ_r count[j, r] weights[r], for groups of users that ask about the same nodes.

    weights: [groups, R, users]; nodes: [groups, size], where -1 has degree 1; offsets and pairs: each
    node's (relation, count) as CSR rows. Returns [groups, size, users]. Ids are trusted.
    """
    exact = torch.promote_types(weights.dtype, torch.float32)
    return _weighted_degrees(weights.to(exact), nodes.int(), offsets, pairs)


def _empty(weights: Tensor, nodes: Tensor, offsets: Tensor, pairs: Tensor) -> Tensor:
    require(weights.dim() == 3 and nodes.dim() == 2 and weights.shape[0] == nodes.shape[0])
    return weights.new_empty(*nodes.shape, weights.shape[2])


@operator(fake=_empty)
def _weighted_degrees(weights: Tensor, nodes: Tensor, offsets: Tensor, pairs: Tensor) -> Tensor:
    out = _empty(weights, nodes, offsets, pairs)
    kernel = kernel_for("weighted_degrees", weights)
    if kernel is None:
        return reference(weights, nodes, offsets, pairs)
    kernel(*map(Tensor.contiguous, (weights, nodes, offsets, pairs)), *nodes.shape, *weights.shape[1:], out)
    return out


def reference(weights: Tensor, nodes: Tensor, offsets: Tensor, pairs: Tensor) -> Tensor:
    """The operator in plain torch."""
    return 1 + (_dense_counts(weights, nodes, offsets, pairs) @ weights).to(weights.dtype)


def _dense_counts(weights: Tensor, nodes: Tensor, offsets: Tensor, pairs: Tensor) -> Tensor:
    """[groups, size, R]."""
    starts, ends = offsets[nodes.flatten().clamp(min=0)], offsets[nodes.flatten() + 1]
    owners = torch.repeat_interleave(ends - starts)
    places = torch.arange(len(owners), device=pairs.device) + (ends - (ends - starts).cumsum(0))[owners]
    counts, (relations, found) = weights.new_zeros(len(starts), weights.shape[1]), pairs[places].T
    counts.index_put_((owners, relations), found.to(weights.dtype), accumulate=True)
    return counts.unflatten(0, nodes.shape)


def _empty_gradient(grad: Tensor, weights: Tensor, nodes: Tensor, offsets: Tensor, pairs: Tensor) -> Tensor:
    return weights.new_zeros(weights.shape)


@operator(fake=_empty_gradient)
def _weighted_degrees_backward(
    grad: Tensor, weights: Tensor, nodes: Tensor, offsets: Tensor, pairs: Tensor
) -> Tensor:
    kernel = kernel_for("weighted_degrees_backward", weights)
    if kernel is None:
        return _dense_counts(weights, nodes, offsets, pairs).mT @ grad
    out = _empty_gradient(grad, weights, nodes, offsets, pairs)
    kernel(*map(Tensor.contiguous, (grad, nodes, offsets, pairs)), *nodes.shape, *weights.shape[1:], out)
    return out


def _setup(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return _weighted_degrees_backward(grad, *ctx.saved_tensors), None, None, None


differentiable(_weighted_degrees, setup=_setup, backward=_backward)
