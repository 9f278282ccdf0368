"""Composing node and relation vectors and summing them by target, with no message per edge."""

from enum import IntEnum
from typing import Any, Protocol

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.grouping import Rows
from kgdgl.ops.registration import differentiable, operator


class Composition(IntEnum):
    """The functors of csrc/core/composition.h. The complex ones read (real, imaginary) pairs."""

    DIFFERENCE = 0
    PRODUCT = 1
    CORRELATION = 2
    CONVOLUTION = 3
    FIRST = 4
    NEGATED_FIRST = 5


# What composes a message's gradient with its relation, for the node, and with its node, for the relation.
_DERIVATIVES = {
    Composition.DIFFERENCE: (Composition.FIRST, Composition.NEGATED_FIRST),
    Composition.PRODUCT: (Composition.PRODUCT, Composition.PRODUCT),
    Composition.CORRELATION: (Composition.CORRELATION, Composition.CONVOLUTION),
}


class Messages(Protocol):
    """The three orders of a `GraphIndex`."""

    @property
    def incoming(self) -> Rows: ...
    @property
    def by_source(self) -> Rows: ...
    @property
    def by_relation(self) -> Rows: ...


def compose_aggregate(
    index: Messages, nodes: Tensor, relations: Tensor, weights: Tensor | None, composition: Composition
) -> Tensor:
    """Σ weight · φ(node, relation) over the messages of each row of `index.incoming`.

    nodes: [sources, d]; relations: [2R, d], of the same type; weights: [messages]. Returns [2 · targets, d].
    The caller has checked that there is a vector for every id in the index.
    """
    wanted = torch.is_grad_enabled()
    unused = index.incoming  # stands in for an order that would be sorted for nothing
    by_source = index.by_source if wanted and nodes.requires_grad else unused
    by_relation = index.by_relation if wanted and relations.requires_grad else unused
    return _compose_aggregate(
        nodes, relations, weights, [*index.incoming, *by_source, *by_relation], int(composition)
    )


def aggregate_range(
    index: Messages,
    start: int,
    stop: int,
    nodes: Tensor,
    relations: Tensor,
    weights: Tensor | None,
    composition: Composition,
) -> Tensor:
    """The rows of `compose_aggregate` for targets `start` up to `stop`. Call it without gradients."""
    offsets, pairs, order = index.incoming
    begin, end = int(offsets[2 * start]), int(offsets[2 * stop])
    rows = [offsets[2 * start : 2 * stop + 1] - begin, pairs[begin:end], order[begin:end]]
    return _compose_aggregate(nodes, relations, weights, rows, int(composition))


def _empty_sums(first: Tensor, second: Tensor, weights: Tensor | None, rows: list[Tensor], op: int) -> Tensor:
    if first.dim() != 2 or second.shape[1:] != first.shape[1:] or first.dtype != second.dtype:
        raise InputError("Node and relation vectors must be matrices of one width and type.")
    if op in (Composition.CORRELATION, Composition.CONVOLUTION) and first.shape[1] % 2:
        raise InputError("A spectrum has an even number of columns.")
    return first.new_empty(rows[0].shape[0] - 1, first.shape[1])


@operator(fake=_empty_sums)
def _compose_aggregate(
    first: Tensor, second: Tensor, weights: Tensor | None, rows: list[Tensor], op: int
) -> Tensor:
    """Sums over the first `Rows` in `rows`; the two that may follow are for the backward pass."""
    if _lacks_float16(first):
        return _compose_aggregate(first.float(), second.float(), weights, rows, op).half()
    out = _empty_sums(first, second, weights, rows, op)
    offsets, pairs, order = rows[:3]
    kernel = kernel_for("compose_rows", first)
    if kernel is None:
        messages = _reference_messages(first, second, pairs, op)
        weighted = messages if weights is None else messages * weights[order, None].to(messages.dtype)
        sums = messages.new_zeros(out.shape).index_add_(0, _row_numbers(offsets, len(order)), weighted)
        return sums.to(out.dtype)
    run = 64 if cuda_serves(first) else 1024
    partials = first.new_empty(len(order) // run + 1, 2, out.shape[1], dtype=torch.float32)
    weights = None if weights is None else weights.float().contiguous()
    sizes = len(out), len(order), out.shape[1], run
    kernel(op, first.contiguous(), second.contiguous(), weights, offsets, pairs, order, *sizes, partials, out)
    return out


def _empty_dots(first: Tensor, second: Tensor, grad: Tensor, rows: list[Tensor], op: int) -> Tensor:
    require(grad.shape == (rows[0].shape[0] - 1, first.shape[1]))
    return first.new_empty(rows[2].shape, dtype=torch.promote_types(first.dtype, torch.float32))


@operator(fake=_empty_dots)
def _compose_dots(first: Tensor, second: Tensor, grad: Tensor, rows: list[Tensor], op: int) -> Tensor:
    """Each message's dot product with its row of `grad`, in message order."""
    if _lacks_float16(first):
        return _compose_dots(first.float(), second.float(), grad.float(), rows, op)
    out = _empty_dots(first, second, grad, rows, op)
    offsets, pairs, order = rows
    kernel = kernel_for("compose_dots", first)
    if kernel is None:
        slopes = grad[_row_numbers(offsets, len(order))]
        return out.index_put_((order,), (_reference_messages(first, second, pairs, op) * slopes).sum(1))
    matrices = first.contiguous(), second.contiguous(), grad.contiguous()
    kernel(op, *matrices, offsets, pairs, order, len(grad), len(order), grad.shape[1], out)
    return out


def _lacks_float16(like: Tensor) -> bool:
    return like.dtype == torch.float16 and not cuda_serves(like)


def _row_numbers(offsets: Tensor, size: int) -> Tensor:
    return torch.repeat_interleave(offsets.diff(), output_size=size)


def _reference_messages(first: Tensor, second: Tensor, pairs: Tensor, op: int) -> Tensor:
    precise = torch.promote_types(first.dtype, torch.float32)
    a, b = first[pairs[:, 0]].to(precise), second[pairs[:, 1]].to(precise)
    match op:
        case Composition.DIFFERENCE:
            return a - b
        case Composition.PRODUCT:
            return a * b
        case Composition.FIRST:
            return a
        case Composition.NEGATED_FIRST:
            return -a
    a, b = torch.complex(a[:, ::2], a[:, 1::2]), torch.complex(b[:, ::2], b[:, 1::2])
    if op == Composition.CORRELATION:
        a = a.conj_physical()
    return torch.view_as_real(a * b).flatten(1)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    nodes, relations, weights, rows, ctx.op = inputs
    ctx.save_for_backward(nodes, relations, weights)
    ctx.rows = rows


def _backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    nodes, relations, weights = ctx.saved_tensors
    grad, rows, needs = grad.contiguous(), ctx.rows, ctx.needs_input_grad
    for_nodes, for_relations = map(int, _DERIVATIVES[ctx.op])
    return (
        _compose_aggregate(grad, relations, weights, rows[3:6], for_nodes) if needs[0] else None,
        _compose_aggregate(grad, nodes, weights, rows[6:], for_relations) if needs[1] else None,
        _compose_dots(nodes, relations, grad, rows[:3], ctx.op).to(weights.dtype) if needs[2] else None,
        [None] * len(rows),
        None,
    )


differentiable(_compose_aggregate, setup=_keep, backward=_backward)
