"""Adding up the terms of a loss. Torch takes up to three operators to give each term its gradient."""

from typing import Any

import torch
from torch import Tensor

#: Some values, and what they count for: all alike, or each of a vector for its own constant weight.
type Term = tuple[Tensor, float | Tensor]


def total(losses: Tensor, others: list[Term]) -> Tensor:
    """losses.mean() + Σ (weight · values).sum()."""
    return _Total.apply([weight for _, weight in others], losses, *(values for values, _ in others))


class _Total(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: list[float | Tensor], losses: Tensor, *others: Tensor) -> Tensor:
        ctx.terms, result = [(losses.shape, 1 / losses.numel())], losses.mean()
        for values, weight in zip(others, weights, strict=True):
            ctx.terms.append((values.shape, weight))
            if isinstance(weight, Tensor):
                result[None].addmv_(values[None], weight)
            else:
                result.add_(values.sum(), alpha=weight)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(grad.expand(shape) * weight for shape, weight in ctx.terms)
