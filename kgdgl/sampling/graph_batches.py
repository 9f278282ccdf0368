"""Batches of small graphs, each batch one disconnected graph."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.graph.index import GraphIndex


@dataclass(frozen=True)
class GraphBatch:
    """features: [nodes, F]; owners: [nodes], each node's graph, len(sizes) in padding; sizes: [graphs]."""

    index: GraphIndex
    features: Tensor
    owners: Tensor
    sizes: Tensor


@dataclass(frozen=True)
class GraphSet:
    """Graphs end to end, as in `GraphData`. The ids are trusted."""

    node_offsets: Tensor
    edge_offsets: Tensor
    triples: Tensor
    features: Tensor
    num_relations: int

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    def room_for(self, graphs: int) -> tuple[int, int]:
        """Numbers of nodes and edges that any so many graphs fit in, with a node to spare."""
        count = min(graphs, len(self))
        nodes, edges = (
            int(ends.diff().topk(count)[0].sum()) for ends in (self.node_offsets, self.edge_offsets)
        )
        return nodes + 1, edges

    def batch(self, graphs: Tensor, room: tuple[int, int] | None = None) -> GraphBatch:
        """Reading the batch's size would wait for a GPU; given `room`, it is padded to that instead."""
        own_ends, sizes = self._spans.index_select(2, graphs)
        ends = sizes.cumsum(1)
        shifts = functional.pad(own_ends - ends, (0, 1))  # how far each graph's rows have moved
        num_nodes, num_edges = room or ends[:, -1].tolist()
        owners, nodes = _places(ends[0], shifts[0], num_nodes)
        edge_owners, edges = _places(ends[1], shifts[1], num_edges)
        triples = self.triples.index_select(0, edges)
        pairs = (triples[:, ::2].T - shifts[0].index_select(0, edge_owners)).int()
        real = None
        if room:  # spare edges are loops on the last spare node, which copies some real one's features
            pairs.masked_fill_(edge_owners == len(graphs), num_nodes - 1)
            real, nodes = owners < len(graphs), nodes.clamp_(max=len(self.features) - 1)
        (heads, tails), kinds = pairs, triples[:, 1]
        messages = (
            torch.cat([heads, tails]),
            torch.cat([kinds, kinds + self.num_relations]),
            torch.cat([tails, heads]),
        )
        index = GraphIndex(*messages, num_nodes, num_nodes, self.num_relations, real=real)
        return GraphBatch(index, self.features.index_select(0, nodes), owners, sizes[0])

    @cached_property
    def _spans(self) -> Tensor:
        """[2, 2, graphs]: where each graph's nodes and edges end, and how many it has."""
        offsets = torch.stack([self.node_offsets, self.edge_offsets])
        return torch.stack([offsets[:, 1:], offsets.diff()])


def _places(ends: Tensor, shifts: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Each place's graph, and its row in the whole set. Past the last graph, that is the place itself."""
    places = torch.arange(size, device=ends.device)
    owners = torch.searchsorted(ends, places, right=True)
    return owners, places.add_(shifts.index_select(0, owners))
