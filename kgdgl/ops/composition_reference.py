"""The operators of `ops.composition` in plain torch, with a message for each edge."""

from enum import IntEnum
from typing import Any

import torch
from torch import Tensor


class Composition(IntEnum):
    """The functors of csrc/core/composition.h. Correlation reads (real, imaginary) pairs."""

    DIFFERENCE = 0
    PRODUCT = 1
    CORRELATION = 2


def sums(nodes: Tensor, relations: Tensor, *rest: Any) -> Tensor:
    *_, loops, rows, op, _ = rest
    out_rows, sources, kinds, weights = _messages(len(relations), *rest)
    messages = _composed(_precise(nodes[sources]), _precise(relations[kinds]), op)
    out = messages.new_zeros(len(rows[0]) // 2 * (2 + loops), nodes.shape[1])
    return out.index_add_(0, out_rows, messages * weights[:, None].to(out.dtype))


def gradients(grad: Tensor, nodes: Tensor, relations: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    out_rows, sources, kinds, weights = _messages(len(relations), *rest, 0)
    slopes = _precise(grad[out_rows])
    slopes, op = slopes * weights[:, None].to(slopes.dtype), rest[-1]
    if op == Composition.DIFFERENCE:
        for_nodes, for_relations = slopes, -slopes
    else:
        for_nodes = _composed(slopes, _precise(relations[kinds]), op)
        for_relations = _composed(slopes, _precise(nodes[sources]), op, conjugate=False)
    return (
        slopes.new_zeros(nodes.shape).index_add_(0, sources, for_nodes),
        slopes.new_zeros(relations.shape).index_add_(0, kinds, for_relations),
    )


def dots(nodes: Tensor, relations: Tensor, grad: Tensor, rows: list[Tensor], op: int) -> Tensor:
    """In the order of `rows`."""
    sources, kinds = rows[1].unbind(1)
    return (_composed(_precise(nodes[sources]), _precise(relations[kinds]), op) * grad[_slots(rows)]).sum(1)


def factors(
    weights: Tensor | None, scales: Tensor | None, symmetric: bool, rows: list[Tensor], first_target: int
) -> Tensor:
    """What each message is multiplied by, in the order of `rows`."""
    _, pairs, order = rows[:3]
    found = torch.ones(len(order), device=order.device) if weights is None else weights[order]
    if scales is None:
        return found
    return found * scales[first_target + _slots(rows) // 2] * (scales[pairs[:, 0]] if symmetric else 1)


def _messages(num_relations: int, *rest: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each message and then each loop: its row among the sums, its source, relation and factor."""
    weights, scales, symmetric, loops, rows, _, first_target = rest
    slots, (sources, kinds) = _slots(rows), rows[1].long().unbind(1)
    found = factors(weights, scales, symmetric, rows, first_target)
    if not loops:
        return slots, sources, kinds, found
    own = torch.arange(len(rows[0]) // 2, device=slots.device)
    return (
        torch.cat([slots + slots // 2, 3 * own + 2]),
        torch.cat([sources, first_target + own]),
        torch.cat([kinds, torch.full_like(own, num_relations - 1)]),
        torch.cat([found, found.new_ones(len(own))]),
    )


def _slots(rows: list[Tensor]) -> Tensor:
    return torch.repeat_interleave(rows[0].diff(), output_size=len(rows[2]))


def _precise(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _composed(a: Tensor, b: Tensor, op: int, conjugate: bool = True) -> Tensor:
    if op != Composition.CORRELATION:
        return a - b if op == Composition.DIFFERENCE else a * b
    a, b = torch.complex(a[:, ::2], a[:, 1::2]), torch.complex(b[:, ::2], b[:, 1::2])
    return torch.view_as_real((a.conj_physical() if conjugate else a) * b).flatten(1)
