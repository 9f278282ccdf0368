"""The attention-weighted sum over each row's sampled neighbours."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import differentiable, operator


def attention_aggregate(
    features: Tensor,
    nodes: Tensor,
    relations: Tensor,
    scores: Tensor,
    factors: Tensor | None = None,
    *,
    softmax: bool = True,
) -> Tensor:
    """Σ_k w_k features[nodes_k], where w_k = factors_k exp(scores[user, relations_k]).

    features: [sources, d]; nodes, relations, factors: [users, rows, K]; scores: [users, R].
    Returns [users, rows, d]. With `softmax` each row's weights are scaled to sum to 1. A node of -1 adds
    nothing. Ids are trusted.
    """
    exact = torch.promote_types(features.dtype, torch.float32)
    if not cuda_serves(features):
        features = features.to(exact)
    if factors is not None:
        factors = factors.to(exact)
    return _attention_aggregate(features, nodes.int(), relations.int(), scores.to(exact), factors, softmax)[0]


def _empty(
    features: Tensor, nodes: Tensor, relations: Tensor, scores: Tensor, factors: Tensor | None, softmax: bool
) -> tuple[Tensor, Tensor]:
    require(features.dim() == scores.dim() == 2 and nodes.dim() == 3 and nodes.shape[0] == scores.shape[0])
    require(nodes.shape == relations.shape == (nodes if factors is None else factors).shape)
    return scores.new_empty(*nodes.shape[:2], features.shape[1]), scores.new_empty(nodes.shape)


@operator(fake=_empty)
def _attention_aggregate(
    features: Tensor, nodes: Tensor, relations: Tensor, scores: Tensor, factors: Tensor | None, softmax: bool
) -> tuple[Tensor, Tensor]:
    """The sums, and each slot's weight without its factor."""
    out, attention = _empty(features, nodes, relations, scores, factors, softmax)
    kernel = kernel_for("attention_aggregate", features)
    if kernel is None:
        return reference(features, nodes, relations, scores, factors, softmax)
    inputs = _contiguous(features, nodes, relations, scores, factors)
    kernel(*inputs, *nodes.shape, scores.shape[1], features.shape[1], softmax, out, attention)
    return out, attention


def reference(
    features: Tensor, nodes: Tensor, relations: Tensor, scores: Tensor, factors: Tensor | None, softmax: bool
) -> tuple[Tensor, Tensor]:
    """The operator in plain torch."""
    present = nodes >= 0
    logits = scores.gather(1, (relations * present).flatten(1).long()).view_as(nodes)
    logits = logits.masked_fill(~present, torch.finfo(logits.dtype).min)
    attention = present * (logits - logits.detach().amax(2, keepdim=True) if softmax else logits).exp()
    factors = torch.ones_like(attention) if factors is None else factors
    if softmax:
        total = (attention * factors).sum(2, keepdim=True)
        attention = attention * (total != 0) / torch.where(total == 0, 1, total)
    return ((attention * factors).unsqueeze(3) * features[nodes.clamp(min=0)]).sum(2), attention


def _empty_gradients(
    grad: Tensor,
    features: Tensor,
    nodes: Tensor,
    relations: Tensor,
    scores: Tensor,
    attention: Tensor,
    factors: Tensor | None,
    softmax: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    return scores.new_zeros(features.shape), scores.new_zeros(scores.shape), scores.new_empty(nodes.shape)


@operator(fake=_empty_gradients)
def _attention_aggregate_backward(
    grad: Tensor,
    features: Tensor,
    nodes: Tensor,
    relations: Tensor,
    scores: Tensor,
    attention: Tensor,
    factors: Tensor | None,
    softmax: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the features, scores and factors."""
    out = _empty_gradients(grad, features, nodes, relations, scores, attention, factors, softmax)
    if kernel := kernel_for("attention_aggregate_backward", features):
        inputs = _contiguous(grad, features, nodes, relations, attention, factors)
        kernel(*inputs, *nodes.shape, scores.shape[1], features.shape[1], softmax, *out)
        return out
    sources, factors = nodes.clamp(min=0), torch.ones_like(attention) if factors is None else factors
    weights, pull = attention * factors, (grad.unsqueeze(2) * features[sources]).sum(3)
    if softmax:
        pull = pull - (weights * pull).sum(2, keepdim=True)
    out[0].index_add_(0, sources.flatten(), (weights.unsqueeze(3) * grad.unsqueeze(2)).flatten(0, 2))
    out[1].scatter_add_(1, (relations * (nodes >= 0)).flatten(1).long(), (weights * pull).flatten(1))
    return out[0], out[1], attention * pull


def _contiguous(*tensors: Tensor | None) -> list[Tensor | None]:
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]


def _setup(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    features, nodes, relations, scores, factors, ctx.softmax = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(features, nodes, relations, scores, output[1], factors)


def _backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    saved = ctx.saved_tensors
    features, scores, factors = _attention_aggregate_backward(grad, *[*saved, ctx.softmax])
    return features.to(saved[0].dtype), None, None, scores, None if saved[-1] is None else factors, None


differentiable(_attention_aggregate, setup=_setup, backward=_backward)
