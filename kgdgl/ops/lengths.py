"""The squared lengths of vectors that are also used as they are. Their two gradients add up in one pass."""

from typing import Any

import torch
from torch import Tensor


def with_squares(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """The vectors [n, d], to be used in their place, and their squared lengths [n]."""
    return _WithSquares.apply(vectors)


class _WithSquares(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(vectors)
        return vectors.view_as(vectors), torch.linalg.vector_norm(vectors, dim=1).square_()

    @staticmethod
    def backward(ctx: Any, by_vectors: Tensor, by_squares: Tensor) -> Tensor:
        return by_vectors.addcmul(ctx.saved_tensors[0], by_squares.unsqueeze(1), value=2)
