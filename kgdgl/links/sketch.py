"""A short vector for each entity, close to those of the entities that play the same part in the graph.

Two entities are peers if they answer the same query: one relation joins both to one neighbour. Random vectors
are averaged over peers, round after round, so they tend to the leading eigenvectors of the graph of peers.
Neighbours need not be alike for that, as they must be for a mean over neighbours to say anything.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.adjacency import Adjacency
from kgdgl.ops.grouping import grouped


def sketch(graph: Adjacency, width: int, seed: int) -> Tensor:
    """[entities, width], each row with a mean square of 1. An entity without peers keeps a random row."""
    peers, draws = _Peers(graph), torch.Generator().manual_seed(seed)
    rows = torch.randn(graph.num_nodes, width, generator=draws).to(graph.pairs.device)
    # What n entities share starts at 1 / √n of the noise, and each round multiplies that ratio.
    for _ in range(math.ceil(math.log2(graph.num_nodes)) if len(peers.members) else 0):
        rows = peers.summed(rows)
        rows -= rows.mean(0)
        rows *= math.sqrt(width) / rows.norm(dim=1, keepdim=True).clamp_(min=1e-12)
    return rows


class _Peers:
    """A list of answers for each query that has several, and for each entity the lists that it is in."""

    def __init__(self, graph: Adjacency) -> None:
        sizes = graph.runs[:, 1].diff()
        self.members, sizes = graph.pairs[:, 0][(sizes > 1).repeat_interleave(sizes)], sizes[sizes > 1]
        self.starts, self.shares = (sizes.cumsum(0) - sizes).int(), 1 / (sizes[:, None] - 1)
        lists = torch.repeat_interleave(sizes)
        offsets, pairs, _ = grouped(self.members, lists, lists, graph.num_nodes)
        self.lists, self.list_starts = pairs[:, 0].contiguous(), offsets[:-1].int()
        self.own_weights = 1 - self._over_lists(self.shares)  # an entity is no peer of itself

    def summed(self, rows: Tensor) -> Tensor:
        """Each entity's row, plus the mean row of its peers in each of its lists."""
        sums = functional.embedding_bag(self.members, rows, self.starts, mode="sum").mul_(self.shares)
        return self._over_lists(sums).addcmul_(rows, self.own_weights)

    def _over_lists(self, values: Tensor) -> Tensor:
        return functional.embedding_bag(self.lists, values, self.list_starts, mode="sum")
