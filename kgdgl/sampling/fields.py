"""Receptive fields as the recommenders' layers take them."""

import dataclasses
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kgdgl.graph import Graph, GraphIndex, index_of
from kgdgl.graph.relation_counts import RelationCounts
from kgdgl.graph.structure import Numbering, structure_of
from kgdgl.ops.sample_children import sample_children
from kgdgl.sampling.limits import check_fanout
from kgdgl.sampling.padding import packed
from kgdgl.sampling.trees import Expansion, grown_tree, sample_tree

_counts: weakref.WeakKeyDictionary[GraphIndex, RelationCounts] = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Fields:
    """B trees over the undirected graph, level by level, as int32; -1 is padding.

    nodes[h]: [B, K^h], from the roots at h = 0. relations[h]: [B, K^(h+1)], in [0, R), of the edges below
    level h. rows[h]: the row of features that each node reads, one of `num_rows`.
    """

    nodes: list[Tensor]
    relations: list[Tensor]
    rows: list[Tensor]
    num_rows: int
    num_relations: int
    counts: RelationCounts
    types: Numbering | None = None  # of the graph's nodes

    @classmethod
    def sample(
        cls,
        graph: Graph,
        roots: Any,
        k: int,
        hops: int,
        seed: int | None = None,
        etypes: Tensor | None = None,
        num_relations: int | None = None,
    ) -> "Fields":
        """Exactly k neighbours a node, as the papers draw them. Several node types are numbered in turn.

        `roots` are in that numbering, or a dict by type; the trees then follow in the dict's order.
        """
        types = structure_of(graph).targets
        if isinstance(roots, Mapping):
            devices = (part.device for part in roots.values() if isinstance(part, Tensor))
            roots = types.joined(roots, next(devices, structure_of(graph).device))
        roots = torch.as_tensor(roots)
        index = index_of(graph, etypes, num_relations, roots.device)
        tree, count = sample_tree(index, roots, k, hops, seed), index.num_relations
        nodes = [level.int() for level in tree.nodes]
        relations = [_undirected(level.int(), count) for level in tree.relations]
        return cls(nodes, relations, nodes, index.num_targets, count, counts_of(index), types=types)

    @classmethod
    def grown(
        cls, roots: Tensor, hops: int, neighbors: Expansion, counts: RelationCounts, num_relations: int
    ) -> "Fields":
        """The trees below `roots`, whose ids are trusted. `neighbors` gives int32."""
        nodes, relations = grown_tree(roots.int(), hops, neighbors)
        return cls(nodes, relations, nodes, len(counts.offsets) - 1, num_relations, counts)

    @property
    def k(self) -> int:
        return self.nodes[1].shape[1]

    def of(self, trees: Tensor | slice) -> "Fields":
        """Some of the trees, by position."""
        nodes, relations, rows = (
            [level[trees] if isinstance(trees, slice) else level.index_select(0, trees) for level in levels]
            for levels in (self.nodes, self.relations, self.rows)
        )
        return dataclasses.replace(self, nodes=nodes, relations=relations, rows=rows)

    def compacted(self) -> tuple[Tensor, "Fields"]:
        """The distinct nodes, padded with -1 on a GPU, and these trees reading a row for each of them."""
        ids, places = packed(torch.cat([level.flatten() for level in self.nodes]), self.num_rows)
        parts = places.split([level.numel() for level in self.nodes])
        rows = [part.view_as(level) for part, level in zip(parts, self.nodes, strict=True)]
        return ids, dataclasses.replace(self, rows=rows, num_rows=len(ids))


def counts_of(index: GraphIndex) -> RelationCounts:
    """An index's counts, kept for as long as it lives."""
    if index not in _counts:
        _counts[index] = RelationCounts.of(index)
    return _counts[index]


def sampled_neighbors(index: GraphIndex, k: int, seeds: list[int], repeats: bool = True) -> Expansion:
    """Fresh draws, with a seed for each hop. Without `repeats`, a node of degree below k is padded."""

    def neighbors(nodes: Tensor, hop: int) -> tuple[Tensor, Tensor]:
        check_fanout(k, len(nodes))
        return sample_children(nodes.int(), *index.incoming[:2], index.num_relations, k, repeats, seeds[hop])

    return neighbors


def fixed_neighbors(nodes: Tensor, relations: Tensor) -> Expansion:
    """The same draw at every hop. nodes, relations: [N, K]."""

    def neighbors(parents: Tensor, hop: int) -> tuple[Tensor, Tensor]:
        rows, padding = parents.clamp(min=0), parents[:, None] < 0
        return nodes.index_select(0, rows).masked_fill_(padding, -1), relations.index_select(0, rows)

    return neighbors


def _undirected(relations: Tensor, count: int) -> Tensor:
    return relations.sub_((relations >= count).int(), alpha=count)
