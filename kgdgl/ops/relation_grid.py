"""The rows that a fan-out for each relation draws for."""

import torch
from torch import Tensor

from kgdgl.ops.checks import require
from kgdgl.ops.draws import ranges_of, starts_of
from kgdgl.ops.fusion import Shapes, fused


def _layout(nodes: Tensor, offsets: Tensor, relations: Tensor, columns: Tensor, firsts: Tensor) -> Shapes:
    require(nodes.dim() == firsts.dim() == 1)
    size, width = nodes.shape[0], firsts.shape[0] - 1
    return (size, width), [(size, width), (size * width + 1,)]


@fused(_layout, dtypes=(torch.int64, torch.int64))
def relation_grid(
    nodes: Tensor, offsets: Tensor, relations: Tensor, columns: Tensor, firsts: Tensor
) -> tuple[Tensor, Tensor]:
    """Each node's group, or -1, in each column: [size, width]; and where each one's draws begin.

    Node v has groups [offsets[v], offsets[v + 1]), of those `relations`. columns: each relation's, or -1;
    firsts: [width + 1], where a column's draws begin among a node's. All are int64.
    """
    groups, owners = ranges_of(offsets, nodes)
    # The relations without draws land in a spare last column.
    grid = nodes.new_full((len(nodes), len(firsts)), -1)
    grid[owners, columns[relations[groups]]] = groups
    return grid[:, :-1], starts_of(firsts.diff().repeat(len(nodes)))
