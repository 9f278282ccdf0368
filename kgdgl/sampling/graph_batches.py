"""Batches of small graphs, each batch one disconnected graph."""

from dataclasses import dataclass

import torch
from torch import Tensor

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
        owners, nodes, shifts = _ranges(self.node_offsets, graphs, room and room[0])
        edge_owners, edges, _ = _ranges(self.edge_offsets, graphs, room and room[1])
        triples = self.triples[edges]
        ends = triples[:, ::2] - shifts[edge_owners, None]
        # Spare edges are loops on the last spare node.
        ends = ends.masked_fill((edge_owners == len(graphs))[:, None], len(nodes) - 1).int().T
        kinds = torch.cat([triples[:, 1], triples[:, 1] + self.num_relations])
        real, shape = room and owners < len(graphs), (len(nodes), len(nodes), self.num_relations)
        index = GraphIndex(ends.flatten(), kinds, ends.flip(0).flatten(), *shape, real=real)
        sizes = self.node_offsets[graphs + 1] - self.node_offsets[graphs]
        return GraphBatch(index, self.features[nodes], owners, sizes)


def _ranges(offsets: Tensor, graphs: Tensor, room: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """Each place's graph and its row in the whole set, and how far each graph's rows have moved."""
    ends = (offsets[graphs + 1] - offsets[graphs]).cumsum(0)
    places = torch.arange(int(ends[-1]) if room is None else room, device=graphs.device)
    owners = torch.searchsorted(ends, places, right=True)
    shifts = torch.cat([offsets[graphs + 1] - ends, ends.new_zeros(1)])
    return owners, (places + shifts[owners]).masked_fill(owners == len(graphs), 0), shifts
