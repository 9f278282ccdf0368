"""A graph as the path kernels read it; csrc/core/adjacency.h has the layout."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.grouping import grouped


class Adjacency(NamedTuple):
    """Node u's row holds (v, r) for each distinct edge u -r-> v, inverses included, by r and then v.

    All are int32. A run is the part of a row that has one relation; the last of `runs` marks the end.
    """

    offsets: Tensor  # [nodes + 1]
    pairs: Tensor  # [edges, 2]
    run_offsets: Tensor  # [nodes + 1]
    runs: Tensor  # [runs + 1, 2], as (relation, where it begins)

    @classmethod
    def of(cls, source: Tensor, relation: Tensor, target: Tensor, nodes: int, relations: int) -> "Adjacency":
        """From edges that hold every inverse, so that `relations` is 2R. Ids are trusted."""
        offsets, pairs, _ = grouped(target, relation, source, nodes)
        offsets, pairs, _ = grouped(pairs[:, 0], pairs[:, 1], _owners(offsets), relations)
        offsets, pairs, _ = grouped(pairs[:, 0], pairs[:, 1], _owners(offsets), nodes)
        opens = _changes(pairs[:, 1])
        opens[offsets] = True
        distinct = opens | _changes(pairs[:, 0])
        if not distinct.all():
            offsets, pairs, opens = distinct.cumsum(0)[offsets] - 1, pairs[distinct[:-1]], opens[distinct]
        begins = opens.nonzero()[:, 0]
        runs = torch.stack([torch.cat([pairs[begins[:-1], 1], pairs.new_zeros(1)]), begins.int()], dim=1)
        return cls(offsets.int(), pairs, torch.searchsorted(begins, offsets, out_int32=True), runs)

    def without(self, edges: Tensor) -> "Adjacency":
        """A copy that lacks a few `edges` [n, 3], as (u, r, v). List their inverses too."""
        places = []
        for source, relation, target in edges.tolist():
            begin, end = self.offsets[source : source + 2].tolist()
            found = (self.pairs[begin:end] == self.pairs.new_tensor([target, relation])).all(1)
            places.append(begin + found.nonzero()[:, 0].int())
        gone, runs = torch.cat(places).unique(), self.runs.clone()
        runs[:, 1] -= torch.searchsorted(gone, runs[:, 1].contiguous(), out_int32=True)
        first, *others = self.pairs.tensor_split(gone.tolist())
        pairs = torch.cat([first, *(part[1:] for part in others)])
        offsets = self.offsets - torch.searchsorted(gone, self.offsets, out_int32=True)
        return Adjacency(offsets, pairs, self.run_offsets, runs)

    @property
    def num_nodes(self) -> int:
        return len(self.offsets) - 1


class PathQueries(NamedTuple):
    """(subject, relation, ?) on a graph, each int32 [queries].

    A query sees no edge subject -r-> other for which `hidden` [queries, 2R] is set, nor its inverse.
    """

    graph: Adjacency
    subjects: Tensor
    relations: Tensor
    others: Tensor | None = None
    hidden: Tensor | None = None

    @classmethod
    def of(cls, tensors: list[Tensor]) -> "PathQueries":
        return cls(Adjacency(*tensors[:4]), *tensors[4:])

    def tensors(self) -> list[Tensor]:
        """The form that an operator takes, and `of` undoes."""
        return [*self.graph, *(part for part in self[1:] if part is not None)]

    def arguments(self, num_relations: int) -> tuple[Tensor | int | None, ...]:
        """What every path kernel takes first. `num_relations` is 2R."""
        return *self.graph, self.graph.num_nodes, num_relations, *self[1:], len(self.subjects)

    def hides(self, query: Tensor | int, source: Tensor, relation: Tensor, target: Tensor) -> Tensor:
        """Whether each of these edges is hidden from its query. For the references."""
        if self.others is None or self.hidden is None:
            return torch.zeros_like(relation, dtype=torch.bool)
        subject, other, size = self.subjects[query], self.others[query], self.hidden.shape[1]
        forward = (source == subject) & (target == other) & self.hidden[query, relation].bool()
        backward = self.hidden[query, (relation + size // 2) % size].bool()
        return forward | ((source == other) & (target == subject) & backward)


def edges_of(graph: Adjacency, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """All the edges that leave `nodes`, as int64: the position in `nodes`, the relation and the neighbour."""
    ends, degrees = graph.offsets[nodes + 1].long(), (graph.offsets[nodes + 1] - graph.offsets[nodes]).long()
    owners = torch.repeat_interleave(degrees)
    places = torch.arange(len(owners), device=nodes.device) + (ends - degrees.cumsum(0))[owners]
    neighbors, relations = graph.pairs[places].long().unbind(1)
    return owners, relations, neighbors


def _owners(offsets: Tensor) -> Tensor:
    return torch.repeat_interleave(offsets.diff().int())


def _changes(values: Tensor) -> Tensor:
    """[len + 1]: true at both ends, and where a value differs from the one before."""
    changes = values.new_ones(len(values) + 1, dtype=torch.bool)
    torch.ne(values[1:], values[:-1], out=changes[1:-1])
    return changes
