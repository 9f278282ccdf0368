"""The papers' layers for many users on the same trees, and the roots' scores. It has no gradient."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.checks import require
from kgdgl.ops.fusion import Shapes, fused
from kgdgl.ops.levels import Level

_REFERENCE_VALUES = 1 << 25  # in a temporary


def _layout(
    table: Tensor, matrices: Tensor, biases: Tensor, weights: Tensor, queries: Tensor, *parts: Any
) -> Shapes:
    (level := Level(*parts)).check()
    (size, k), (layers, dim), users = level.rows.shape, biases.shape, weights.shape[1]
    inner, width = _inner_nodes(k, layers), matrices.shape[1]
    require(table.shape[1:] == (dim,) and queries.shape == (dim, users) and layers > 0 and size % inner == 0)
    require(matrices.shape == (layers - 1, width, dim) and width in (dim, 2 * dim))
    return (size // inner, inner, k, layers, width // dim, users, dim), [(size // inner, users)]


def _inner_nodes(k: int, layers: int) -> int:
    return sum(int(k**hop) for hop in range(layers))


@fused(_layout)
def shared_layers(
    table: Tensor,
    matrices: Tensor,
    biases: Tensor,
    weights: Tensor,
    queries: Tensor,
    own_rows: Tensor | None,
    rows: Tensor,
    relations: Tensor,
    parents: Tensor | None,
    children: Tensor | None,
    offsets: Tensor | None,
    pairs: Tensor | None,
) -> Tensor:
    """`queries` [d, users] times each root after the layers, with ReLU inside and tanh last: [trees, users].

    The `Level` has each tree's nodes but its leaves, in breadth-first order. table: [sources, d], after the
    first layer's matrix; matrices: the others' transposes, [layers - 1, d or 2d, d]; biases: [layers, d];
    weights: [R, users], exp of the users' scores.
    """
    inner, scores = _inner_nodes(rows.shape[1], len(biases)), []
    count = inner * (1 + _REFERENCE_VALUES // (1 + inner * weights.shape[1] * table.shape[1]))
    for first in range(0, max(len(rows), 1), count):
        nodes = own_rows, rows, relations, parents, children
        some: list[Any] = [None if part is None else part[first : first + count] for part in nodes]
        some += offsets, pairs
        sources, factors = (part.unflatten(0, (-1, inner)) for part in Level(*some).terms(weights))
        hidden = factors.mT @ table[sources] + biases[0]
        for matrix, bias in zip(matrices, biases[1:], strict=True):
            hidden = _joined(hidden.relu_(), factors, len(matrix) > len(bias)) @ matrix + bias
        scores.append((hidden[:, 0].tanh_() * queries.T).sum(2))
    return torch.cat(scores)


def _joined(hidden: Tensor, factors: Tensor, apart: bool) -> Tensor:
    """hidden: [trees, nodes, users, d]; factors: [trees, inner, 1 + K, users]. The last level drops out."""
    below = hidden[:, 1:].unflatten(1, (-1, factors.shape[2] - 1))
    factors = factors[:, : below.shape[1], :, :, None]
    own, sums = factors[:, :, 0] * hidden[:, : below.shape[1]], (factors[:, :, 1:] * below).sum(2)
    return torch.cat([own, sums], dim=3) if apart else own + sums
