"""A recommender's first layer with its activation, for many users on the same trees. It has no gradient."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.checks import require
from kgdgl.ops.fusion import Shapes, fused
from kgdgl.ops.levels import Level

_REFERENCE_VALUES = 1 << 24  # in a temporary


def _layout(table: Tensor, bias: Tensor, weights: Tensor, queries: Tensor | None, *parts: Any) -> Shapes:
    (level := Level(*parts)).check()
    (size, k), dim, users = level.rows.shape, table.shape[1], weights.shape[1]
    require(bias.shape == (dim,) and (queries is None or queries.shape == (dim, users)))
    return (size, k, users, dim), [(users, size, dim) if queries is None else (size, users)]


@fused(_layout)
def shared_layer(
    table: Tensor,
    bias: Tensor,
    weights: Tensor,
    queries: Tensor | None,
    own_rows: Tensor | None,
    rows: Tensor,
    relations: Tensor,
    parents: Tensor | None,
    children: Tensor | None,
    offsets: Tensor | None,
    pairs: Tensor | None,
) -> Tensor:
    """ReLU of `bias` plus each mixture of a `Level`, [users, size, d].

    Or, given `queries`, their products with tanh of it, [size, users].
    table: [sources, d]; weights: [R, users], positive; queries: [d, users].
    """
    sources, factors = Level(own_rows, rows, relations, parents, children, offsets, pairs).terms(weights)
    count, parts = 1 + _REFERENCE_VALUES // (1 + weights.shape[1] * table.shape[1]), []
    for some, their_factors in zip(sources.split(count), factors.split(count), strict=True):
        hidden = their_factors.mT @ table[some] + bias
        parts.append(
            hidden.relu_().transpose(0, 1) if queries is None else (hidden.tanh_() * queries.T).sum(2)
        )
    return torch.cat(parts, dim=int(queries is None))
