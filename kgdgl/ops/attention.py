"""The attention-weighted sum over each row's sampled neighbours."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.precision import summing_dtype
from kgdgl.ops.registration import differentiable, operator


def attention_aggregate(
    features: Tensor,
    nodes: Tensor,
    relations: Tensor,
    scores: Tensor,
    factors: Tensor | None = None,
    own: Tensor | None = None,
    own_factors: Tensor | None = None,
    *,
    softmax: bool = True,
) -> Tensor:
    """own_factors features[own] + Σ_k w_k features[nodes_k].

    w_k = factors_k exp(scores[user, relations_k]).
    features: [sources, d]; nodes, relations, factors: [users, rows, K]; own, own_factors: [users, rows];
    scores: [users, R]. Returns [users, rows, d]. With `softmax` each row's w are scaled to sum to 1. A node
    of -1 adds nothing. Ids are trusted.
    """
    exact = summing_dtype(features.dtype)
    if not cuda_serves(features):
        features = features.to(exact)
    factors, own_factors = (None if part is None else part.to(exact) for part in (factors, own_factors))
    slots = nodes.int(), relations.int(), scores.to(exact), factors
    return _attention_aggregate(features, *slots, None if own is None else own.int(), own_factors, softmax)[0]


def _empty(
    features: Tensor, nodes: Tensor, relations: Tensor, scores: Tensor, *rest: Any
) -> tuple[Tensor, Tensor]:
    factors, *own, _ = rest
    require(features.dim() == scores.dim() == 2 and nodes.dim() == 3 and nodes.shape[0] == scores.shape[0])
    require(nodes.shape == relations.shape == (nodes if factors is None else factors).shape)
    require(all(part is None or part.shape == nodes.shape[:2] for part in own))
    return scores.new_empty(*nodes.shape[:2], features.shape[1]), scores.new_empty(nodes.shape)


@operator(fake=_empty)
def _attention_aggregate(
    features: Tensor,
    nodes: Tensor,
    relations: Tensor,
    scores: Tensor,
    factors: Tensor | None,
    own: Tensor | None,
    own_factors: Tensor | None,
    softmax: bool,
) -> tuple[Tensor, Tensor]:
    """The sums, and each slot's weight without its factor."""
    inputs = features, nodes, relations, scores, factors, own, own_factors
    out, kernel = _empty(*inputs, softmax), kernel_for("attention_aggregate", features)
    if kernel is None:
        return reference(*inputs, softmax=softmax)
    kernel(*_contiguous(*inputs), *nodes.shape, scores.shape[1], features.shape[1], softmax, *out)
    return out


def reference(
    features: Tensor,
    nodes: Tensor,
    relations: Tensor,
    scores: Tensor,
    factors: Tensor | None = None,
    own: Tensor | None = None,
    own_factors: Tensor | None = None,
    *,
    softmax: bool,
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
    sums = ((attention * factors).unsqueeze(3) * features[nodes.clamp(min=0)]).sum(2)
    return sums if own is None else sums + _own_weights(own, own_factors) * features[own], attention


def _own_weights(own: Tensor, own_factors: Tensor | None) -> Tensor:
    return (own >= 0 if own_factors is None else own_factors * (own >= 0)).unsqueeze(2)


def _empty_gradients(
    grad: Tensor, features: Tensor, nodes: Tensor, relations: Tensor, scores: Tensor, *_: Any
) -> list[Tensor]:
    return [scores.new_empty(shape) for shape in (features.shape, scores.shape, nodes.shape, nodes.shape[:2])]


@operator(fake=_empty_gradients)
def _attention_aggregate_backward(
    grad: Tensor,
    features: Tensor,
    nodes: Tensor,
    relations: Tensor,
    scores: Tensor,
    factors: Tensor | None,
    own: Tensor | None,
    own_factors: Tensor | None,
    attention: Tensor,
    softmax: bool,
) -> list[Tensor]:
    """The gradients of the features, the scores, the factors and the own factors."""
    out = _empty_gradients(grad, features, nodes, relations, scores)
    if kernel := kernel_for("attention_aggregate_backward", features):
        inputs = _contiguous(grad, features, nodes, relations, attention, factors, own, own_factors)
        kernel(*inputs, *nodes.shape, scores.shape[1], features.shape[1], softmax, len(features), *out)
        return out
    by_features, by_scores, _, by_own_factors = (part.zero_() for part in out)
    sources, factors = nodes.clamp(min=0), torch.ones_like(attention) if factors is None else factors
    weights, pull = attention * factors, (grad.unsqueeze(2) * features[sources]).sum(3)
    if softmax:
        pull = pull - (weights * pull).sum(2, keepdim=True)
    by_features.index_add_(0, sources.flatten(), (weights.unsqueeze(3) * grad.unsqueeze(2)).flatten(0, 2))
    by_scores.scatter_add_(1, (relations * (nodes >= 0)).flatten(1).long(), (weights * pull).flatten(1))
    if own is not None:
        by_features.index_add_(
            0, own.flatten().clamp(min=0), (_own_weights(own, own_factors) * grad).flatten(0, 1)
        )
        by_own_factors = (grad * features[own]).sum(2) * (own >= 0)
    return [by_features, by_scores, attention * pull, by_own_factors]


def _contiguous(*tensors: Tensor | None) -> list[Tensor | None]:
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]


def _setup(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.softmax = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*tensors, output[1])


def _backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    saved, needed = ctx.saved_tensors, ctx.needs_input_grad
    if grad is None:
        return (None,) * len(needed)
    features, scores, factors, own_factors = _attention_aggregate_backward(grad, *[*saved, ctx.softmax])
    grads = features.to(saved[0].dtype), None, None, scores, factors, None, own_factors, None
    return tuple(part if wanted else None for part, wanted in zip(grads, needed, strict=True))


differentiable(_attention_aggregate, setup=_setup, backward=_backward)
