"""A linear layer on trees that all users share, on one number for each source and user."""

from typing import Any

from torch import Tensor

from kgdgl.ops.checks import require
from kgdgl.ops.fusion import Shapes, fused
from kgdgl.ops.levels import Level


def _layout(values: Tensor, weights: Tensor, *parts: Any) -> Shapes:
    (level := Level(*parts)).check()
    require(values.dim() == weights.dim() == 2 and values.shape[1] == weights.shape[1])
    (size, k), (sources, users) = level.rows.shape, values.shape
    return (size, k, users, sources, weights.shape[0]), [(size, users)]


@fused(_layout, by=("values", "weights"))
def shared_attention(
    values: Tensor,
    weights: Tensor,
    own_rows: Tensor | None,
    rows: Tensor,
    relations: Tensor,
    parents: Tensor | None,
    children: Tensor | None,
    offsets: Tensor | None,
    pairs: Tensor | None,
) -> Tensor:
    """Each node of a `Level` joined with its children, [size, users].

    values: [sources, users]; weights: [R, users], exp of the users' scores.
    """
    sources, factors = Level(own_rows, rows, relations, parents, children, offsets, pairs).terms(weights)
    return (factors * values[sources]).sum(1)
