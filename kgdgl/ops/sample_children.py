"""Drawing the next level of a recommender's trees."""

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.checks import require
from kgdgl.ops.draws import picks, row_bits, spans
from kgdgl.ops.fusion import Shapes, fused


def _layout(nodes: Tensor, offsets: Tensor, pairs: Tensor, num_relations: int, k: int, *_: int) -> Shapes:
    require(nodes.dim() == 1 and k > 0)
    return (nodes.shape[0], offsets.shape[0] // 2), [(nodes.shape[0], k)] * 2


@fused(_layout, dtypes=(torch.int32, torch.int32))
def sample_children(
    nodes: Tensor, offsets: Tensor, pairs: Tensor, num_relations: int, k: int, repeats: bool, seed: int
) -> tuple[Tensor, Tensor]:
    """k neighbours of each int32 node over the undirected graph, and their relations; -1 and 0 for none.

    offsets, pairs: `GraphIndex.incoming`. With `repeats` the draws are `sample_fixed`'s. Without, a node of
    lower degree has each neighbour once, and any node has one sample wherever it stands.
    """
    begin, degrees = spans(offsets, nodes.long(), 0, 2)
    positions = torch.arange(len(nodes), device=nodes.device) if repeats else nodes.long()
    picked = picks(degrees, torch.full_like(degrees, k), row_bits(seed, positions, k))
    if not repeats:
        picked = torch.where(degrees[:, None] <= k, torch.arange(k, device=nodes.device), picked)
    real = picked < degrees[:, None]
    children, relations = functional.pad(pairs, (0, 0, 0, 1))[
        torch.where(real, begin[:, None] + picked, -1)
    ].unbind(2)
    return children.masked_fill(~real, -1), relations % max(num_relations, 1)
