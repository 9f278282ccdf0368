"""Composing node and relation vectors and summing them by target, with no message per edge."""

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.ops import composition_reference as reference
from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.composition_reference import Composition
from kgdgl.ops.grouping import Rows
from kgdgl.ops.registration import differentiable, operator

__all__ = ["Composition", "Scales", "compose_aggregate"]


class Messages(Protocol):
    """The three orders of a `GraphIndex`."""

    @property
    def incoming(self) -> Rows: ...
    @property
    def by_source(self) -> Rows: ...
    @property
    def by_relation(self) -> Rows: ...


class Scales(NamedTuple):
    """A constant factor for each node. A message takes its target's, and if `symmetric` its source's."""

    values: Tensor | None = None
    symmetric: bool = False


_UNSCALED = Scales()


def compose_aggregate(
    index: Messages,
    nodes: Tensor,
    relations: Tensor,
    weights: Tensor | None,
    composition: Composition,
    scales: Scales = _UNSCALED,
    loops: bool = False,
    targets: range | None = None,
) -> Tensor:
    """Σ weight · φ(node, relation) over the messages of each row of `index.incoming`.

    nodes: [sources, d]; relations: [2R, d], of the same type; weights: [messages]. Returns [2 · targets, d].
    With `loops`, `relations` has one more row, and each target a third: φ of itself and that relation.
    Without gradients, `targets` may pick some. The caller has checked that every id has a vector.
    """
    rows = [*index.incoming] if targets is None else _rows_of(index.incoming, targets)
    if torch.is_grad_enabled() and (nodes.requires_grad or relations.requires_grad):
        require(targets is None)
        rows += [*index.by_source, *(index.by_relation if cuda_serves(nodes) else ())]
    first = 0 if targets is None else targets.start
    return _compose_aggregate(nodes, relations, weights, *scales, loops, rows, int(composition), first)


def _rows_of(incoming: Rows, targets: range) -> list[Tensor]:
    offsets = incoming.offsets[2 * targets.start : 2 * targets.stop + 1]
    begin, end = int(offsets[0]), int(offsets[-1])
    return [offsets - begin, incoming.pairs[begin:end], incoming.order[begin:end]]


def _empty_sums(nodes: Tensor, relations: Tensor, *rest: Any) -> Tensor:
    loops, rows, op = rest[3:6]
    if nodes.dim() != 2 or relations.shape[1:] != nodes.shape[1:] or nodes.dtype != relations.dtype:
        raise InputError("Node and relation vectors must be matrices of one width and type.")
    if op == Composition.CORRELATION and nodes.shape[1] % 2:
        raise InputError("A spectrum has an even number of columns.")
    return nodes.new_empty((rows[0].shape[0] - 1) // 2 * (2 + loops), nodes.shape[1])


@operator(fake=_empty_sums)
def _compose_aggregate(
    nodes: Tensor,
    relations: Tensor,
    weights: Tensor | None,
    scales: Tensor | None,
    symmetric: bool,
    loops: bool,
    rows: list[Tensor],
    op: int,
    first_target: int,
) -> Tensor:
    """Sums over the first `Rows` in `rows`; those that may follow are for the backward pass."""
    rest = weights, scales, symmetric, loops, rows, op
    if _lacks_float16(nodes):
        return _compose_aggregate(nodes.float(), relations.float(), *rest, first_target).half()
    out, kernel = _empty_sums(nodes, relations, *rest), kernel_for("compose_rows", nodes)
    if kernel is None:
        return reference.sums(nodes, relations, *rest, first_target).to(out.dtype)
    sizes = len(rows[0]) - 1, len(rows[2])
    operands = _operands(nodes, relations, *rest)
    kernel(*operands, *rows[:3], *sizes, first_target, *_runs(nodes, sizes[1]), out)
    return out


def _empty_gradients(grad: Tensor, nodes: Tensor, relations: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return nodes.new_empty(nodes.shape), relations.new_empty(relations.shape)


@operator(fake=_empty_gradients)
def _compose_gradients(
    grad: Tensor,
    nodes: Tensor,
    relations: Tensor,
    weights: Tensor | None,
    scales: Tensor | None,
    symmetric: bool,
    loops: bool,
    rows: list[Tensor],
    op: int,
) -> tuple[Tensor, Tensor]:
    """The gradients of the nodes and of the relations."""
    rest = weights, scales, symmetric, loops, rows, op
    if _lacks_float16(nodes):
        first, second = _compose_gradients(grad.float(), nodes.float(), relations.float(), *rest)
        return first.half(), second.half()
    kernel = kernel_for("compose_gradients", nodes)
    if kernel is None:
        first, second = reference.gradients(grad, nodes, relations, *rest)
        return first.to(nodes.dtype), second.to(nodes.dtype)
    by_source, by_relation, size, targets = rows[3:6], rows[6:], len(rows[2]), len(rows[0]) // 2
    require(len(by_source[0]) == len(nodes) + 1 and grad.shape == (targets * (2 + loops), nodes.shape[1]))
    require(len(by_relation[0]) + loops == len(relations) + 1 if cuda_serves(nodes) else True)
    orders = *by_source, len(nodes), size, *(by_relation or (None,) * 3)
    out, runs = _empty_gradients(grad, nodes, relations), _runs(nodes, max(size, 4 * targets))
    kernel(*_operands(nodes, relations, *rest), *orders, grad.contiguous(), targets, *runs, *out)
    return out


def _empty_dots(first: Tensor, second: Tensor, grad: Tensor, rows: list[Tensor], op: int) -> Tensor:
    require(grad.shape == (rows[0].shape[0] - 1, first.shape[1]))
    return first.new_empty(rows[2].shape, dtype=torch.promote_types(first.dtype, torch.float32))


@operator(fake=_empty_dots)
def _compose_dots(first: Tensor, second: Tensor, grad: Tensor, rows: list[Tensor], op: int) -> Tensor:
    """Each message's dot product with its row of `grad`, in message order."""
    if _lacks_float16(first):
        return _compose_dots(first.float(), second.float(), grad.float(), rows, op)
    out, kernel = _empty_dots(first, second, grad, rows, op), kernel_for("compose_dots", first)
    if kernel is None:
        return out.index_put_((rows[2],), reference.dots(first, second, grad, rows, op))
    matrices = first.contiguous(), second.contiguous(), grad.contiguous()
    kernel(op, *matrices, *rows, len(grad), len(out), grad.shape[1], out)
    return out


def _lacks_float16(like: Tensor) -> bool:
    return like.dtype == torch.float16 and not cuda_serves(like)


def _operands(nodes: Tensor, relations: Tensor, *rest: Any) -> tuple[Any, ...]:
    """What both kernels take first."""
    weights, scales, symmetric, loops, _, op = rest
    require(len(scales) == len(nodes) if scales is not None else not symmetric)
    factors = (None if each is None else each.float().contiguous() for each in (weights, scales))
    return op, nodes.contiguous(), relations.contiguous(), *relations.shape, *factors, symmetric, loops


def _runs(nodes: Tensor, size: int) -> tuple[int, Tensor]:
    """The length of a run of messages, and room for the pieces of the rows that runs share."""
    run = 64 if cuda_serves(nodes) else 1024
    return run, nodes.new_empty(size // run + 1, 2, nodes.shape[1], dtype=torch.float32)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.rest = inputs[4:8]


def _backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    saved, (symmetric, loops, rows, op), needs = ctx.saved_tensors, ctx.rest, ctx.needs_input_grad
    nodes, relations, weights, scales = saved
    grads = _compose_gradients(grad, *saved, *ctx.rest) if any(needs[:2]) else (None, None)
    for_weights = None
    if needs[2]:
        slopes = grad.unflatten(0, (-1, 3))[:, :2].flatten(0, 1) if loops else grad
        for_weights = _compose_dots(nodes, relations, slopes, rows[:3], op)
        if scales is not None:
            factors = reference.factors(None, scales, symmetric, rows, 0).to(for_weights.dtype)
            for_weights = for_weights * torch.empty_like(factors).index_put_((rows[2],), factors)
        for_weights = for_weights.to(weights.dtype)
    return *grads, for_weights, None, None, None, [None] * len(rows), None, None


differentiable(_compose_aggregate, setup=_keep, backward=_backward)
