"""How many edges of each relation meet at each node."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.graph.index import GraphIndex


@dataclass(frozen=True, eq=False)
class RelationCounts:
    """Node v has the (relation, count) pairs `pairs[offsets[v]:offsets[v + 1]]`, over both directions.

    offsets: int64 [nodes + 1]; pairs: int32 [size, 2].
    """

    offsets: Tensor
    pairs: Tensor

    @classmethod
    def of(cls, index: GraphIndex) -> "RelationCounts":
        width = max(index.num_relations, 1)
        keys, counts = (index.target.long() * width + index.relation % width).unique(return_counts=True)
        offsets = torch.searchsorted(keys, torch.arange(index.num_targets + 1, device=keys.device) * width)
        return cls(offsets, torch.stack([keys % width, counts], dim=1).int())

    @cached_property
    def degrees(self) -> Tensor:
        """float32 [nodes]."""
        return functional.pad(self.pairs[:, 1].cumsum(0), (1, 0))[self.offsets].diff().float()
