"""Scoring with a trained recommender, over one fixed field for each entity."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.graph.relation_counts import RelationCounts
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.model.recommender import Inputs, Recommender
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.fields import Fields, counts_of, fixed_neighbors, sampled_neighbors

_PART_LEAVES = 1 << 19  # of the trees that are scored together
_KEPT_LEAVES = 1 << 23  # a catalogue with more is grown again for each batch of users
_TILE_VALUES = 1 << 21  # of the products of some users with the nodes of those trees
_TILE_USERS = 64  # a tile has a multiple of this many, so that its rows are whole vectors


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

    @property
    def leaves(self) -> int:
        """In each tree."""
        return int(self.nodes.shape[1] ** self.hops)

    def of(self, items: Tensor) -> Fields:
        neighbors = fixed_neighbors(self.nodes, self.relations)
        return Fields.grown(items, self.hops, neighbors, self.counts, self.num_relations)


class ItemScorer:
    """Scores of the items `candidates`, or of all. It holds for as long as the module's weights do."""

    def __init__(
        self, module: Recommender, fields: FixedFields, likes: UserItems, candidates: Tensor | None = None
    ) -> None:
        self.module, self.fields, self.likes = module, fields, likes
        self.items = (
            torch.arange(len(module.likes), device=likes.items.device) if candidates is None else candidates
        )

    def __call__(self, users: Tensor) -> Tensor:
        """The scores of users by id, [users, candidates]."""
        return self.for_vectors(self.module.users(self.likes, users))

    def for_vectors(self, users: Tensor) -> Tensor:
        """users: [n, d]. Returns [n, candidates]."""
        scores, first = users.new_empty(len(users), len(self.items)), 0
        for fields, inputs in self._parts():
            last = first + len(fields.nodes[0])
            count = _TILE_USERS * max(1, _TILE_VALUES // (_TILE_USERS * fields.num_rows))
            for tile, out in zip(users.split(count), scores.split(count), strict=True):
                out[:, first:last] = self.module.shared(tile, fields, inputs)
            first = last
        return scores

    def paired(self, users: Tensor, items: Tensor) -> Tensor:
        """The score of each user id [n] for the item beside it."""
        scores = [self.module.likes.new_empty(0)]
        for first in range(0, len(users), count := self._trees_at_once(1 << 17)):
            ids, places = users[first : first + count].unique(return_inverse=True)
            vectors = self.module.users(self.likes, ids)[places]
            scores.append(
                self.module.paired(vectors, *self.prepared(self.fields.of(items[first:][:count])))[:, 0]
            )
        return torch.cat(scores)

    def item_vectors(self) -> Tensor:
        """[candidates, d]."""
        return torch.cat([self.module.item_vectors(*part) for part in self._parts()])

    def prepared(self, fields: Fields) -> tuple[Fields, Inputs]:
        """Trees with the inputs of their nodes."""
        ids, fields = fields.compacted()
        return fields, self.module.inputs(ids)

    def _parts(self) -> Iterator[tuple[Fields, Inputs]]:
        return iter(self._kept) if len(self.items) * self.fields.leaves <= _KEPT_LEAVES else self._grown()

    @cached_property
    def _kept(self) -> list[tuple[Fields, Inputs]]:
        return list(self._grown())

    def _grown(self) -> Iterator[tuple[Fields, Inputs]]:
        return (
            self.prepared(self.fields.of(part))
            for part in self.items.split(self._trees_at_once(_PART_LEAVES))
        )

    def _trees_at_once(self, leaves: int) -> int:
        return 1 + leaves // self.fields.leaves
