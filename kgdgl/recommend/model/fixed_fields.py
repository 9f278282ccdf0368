"""The neighbours that a trained recommender keeps, and a module sized for them."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.graph.relation_counts import RelationCounts
from kgdgl.recommend.data.record import Record, saved_offsets
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.model.paper import PaperRecommender
from kgdgl.recommend.model.recommender import Population, Recommender
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.fields import Fields, counts_of, fixed_neighbors, sampled_neighbors
from kgdgl.store.saved import Saved


@dataclass(frozen=True, eq=False)
class FixedFields:
    """One draw of neighbours, so that a pair always has the same score.

    nodes, relations: int32 [rows, K], for the items alone if there is one hop, else for every node.
    """

    nodes: Tensor
    relations: Tensor
    counts: RelationCounts
    hops: int
    num_relations: int

    @classmethod
    def drawn(cls, index: GraphIndex, items: int, options: RecommenderOptions) -> "FixedFields":
        rows = torch.arange(items if options.hops < 2 else index.num_targets, device=index.device)
        draw = sampled_neighbors(index, options.neighbors, [options.seed], options.architecture == "paper")
        return cls(*draw(rows, 0), counts_of(index), options.hops, index.num_relations)

    @classmethod
    def restored(
        cls, saved: Saved, record: Record, options: RecommenderOptions, device: torch.device
    ) -> Self:
        nodes, relations = len(record.nodes), len(record.relations)
        shape = len(record.items) if options.hops < 2 else nodes, options.neighbors
        below = saved.ids("field_nodes", nodes, low=-1).int().view(shape)
        edges = saved.ids("field_relations", max(relations, 1)).int().view(shape)
        pairs = saved.ids("counts", (relations, 2**31)).int()
        counts = RelationCounts(
            saved_offsets(saved, "counts", nodes, len(pairs)).to(device), pairs.to(device)
        )
        return cls(below.to(device), edges.to(device), counts, options.hops, relations)

    def tensors(self) -> dict[str, Tensor]:
        edges = {
            "field_nodes": self.nodes.flatten(),
            "field_relations": self.relations.flatten().clamp(min=0),
        }
        return edges | {"counts": self.counts.pairs, "counts_lengths": self.counts.offsets.diff()}

    @property
    def leaves(self) -> int:
        """In each tree."""
        return int(self.nodes.shape[1] ** self.hops)

    def of(self, items: Tensor) -> Fields:
        neighbors = fixed_neighbors(self.nodes, self.relations)
        return Fields.grown(items, self.hops, neighbors, self.counts, self.num_relations)


def new_module(record: Record, fields: FixedFields, options: RecommenderOptions) -> Recommender:
    """The module that the options choose, sized for the record."""
    degrees, likes = fields.counts.degrees[: len(record.items)], record.evidence()
    degree = float(degrees.sum() / (degrees > 0).sum().clamp(min=1))
    sizes = len(record.users), len(record.nodes), len(record.relations)
    architecture = PaperRecommender if options.architecture == "paper" else HistoryRecommender
    new = record.first_new, record.launch_popularity()
    population = Population(*sizes, likes, record.features, degree, bool(record.moment), *new)
    return architecture(population, options)
