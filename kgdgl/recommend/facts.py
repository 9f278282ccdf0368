"""The names, likes and graph that a recommender answers from, and their saved form."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.data.splits import HeldOut
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.relation_counts import RelationCounts
from kgdgl.nn.feature_input import unit_rows
from kgdgl.recommend.data.item_nodes import node_triples, without_dead_ends
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.model.item_scorer import FixedFields
from kgdgl.recommend.model.recommender import Population
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.store.model import Contents, Saved

if TYPE_CHECKING:
    from kgdgl.recommend.data.dataset import RecommendationData

_VOCABULARIES = ("users", "items", "entities", "relations")


@dataclass(frozen=True, eq=False)
class NodeNames:
    """The names of the rows of the table of nodes: the items, then the entities."""

    items: Vocabulary
    entities: Vocabulary

    def __len__(self) -> int:
        return len(self.items) + len(self.entities)

    def positions_of(self, other: "NodeNames") -> np.ndarray:
        entities = self.entities.positions_of(other.entities)
        shifted = np.where(entities >= 0, entities + len(self.items), -1)
        return np.concatenate([self.items.positions_of(other.items), shifted])


@dataclass(frozen=True, eq=False)
class RecommenderFacts:
    """All on the CPU. triples: between entities; known: the pairs of any part; features: by node."""

    users: Vocabulary
    items: Vocabulary
    entities: Vocabulary
    relations: Vocabulary
    triples: Tensor
    item_entities: Tensor
    likes: UserItems
    known: UserItems
    features: Tensor | None
    valid: HeldOut
    test: HeldOut

    @classmethod
    def of(cls, data: "RecommendationData") -> "RecommenderFacts":
        names = data.users, data.items, data.kg.entities, data.kg.relations
        graph = torch.tensor(data.kg.triples), torch.tensor(data.item_entities)
        likes = UserItems.of(data.train, len(data.users), data.weights)
        known = UserItems.of(data.known, len(data.users))
        return cls(*names, *graph, likes, known, _node_features(data), data.valid, data.test)

    @classmethod
    def restored(cls, saved: Saved) -> "RecommenderFacts":
        users, items, entities, relations = (
            Vocabulary.from_table(saved.table(name)) for name in _VOCABULARIES
        )
        triples = saved.ids("triples", (len(entities), len(relations), len(entities)))
        item_entities = saved.ids("item_entities", len(entities), low=-1).view(len(items))
        likes, known = (_restored_items(saved, name, len(users), len(items)) for name in ("likes", "known"))
        features = saved.tensor("features", len(items) + len(entities), None) if "features" in saved else None
        valid, test = (
            HeldOut.of(saved.ids(name, (len(users), len(items)), low=-1).numpy())
            for name in ("valid", "test")
        )
        return cls(
            users, items, entities, relations, triples, item_entities, likes, known, features, valid, test
        )

    def contents(self, fields: FixedFields, notes: dict[str, object]) -> Contents:
        """These facts and the model's fields, to be saved."""
        tensors = {
            "triples": self.triples,
            "item_entities": self.item_entities,
            "likes": self.likes.items,
            "likes_lengths": self.likes.lengths,
            "likes_weights": self.likes.weights,
            "known": self.known.items,
            "known_lengths": self.known.lengths,
            "features": self.features,
            "valid": torch.from_numpy(self.valid.joined()),
            "test": torch.from_numpy(self.test.joined()),
            "field_nodes": fields.nodes.flatten(),
            "field_relations": fields.relations.flatten().clamp(min=0),
            "counts": fields.counts.pairs,
            "counts_lengths": fields.counts.offsets.diff(),
        }
        tables = {name: getattr(self, name).to_table() for name in _VOCABULARIES}
        return Contents(
            tables, {name: value.cpu() for name, value in tensors.items() if value is not None}, notes
        )

    def restored_fields(self, saved: Saved, options: RecommenderOptions, device: torch.device) -> FixedFields:
        nodes, relations = len(self.nodes), len(self.relations)
        shape = len(self.items) if options.hops < 2 else nodes, options.neighbors
        below = saved.ids("field_nodes", nodes, low=-1).int().view(shape)
        edges = saved.ids("field_relations", max(relations, 1)).int().view(shape)
        pairs = saved.ids("counts", (relations, 2**31)).int()
        counts = RelationCounts(_offsets(saved, "counts", nodes, len(pairs)).to(device), pairs.to(device))
        return FixedFields(below.to(device), edges.to(device), counts, options.hops, relations)

    @property
    def nodes(self) -> NodeNames:
        return NodeNames(self.items, self.entities)

    @cached_property
    def popularity(self) -> Tensor:
        """Each item's number of training likes, as float32."""
        return torch.bincount(self.likes.items, minlength=len(self.items)).float()

    @cached_property
    def edges(self) -> Tensor:
        """The triples between nodes."""
        return node_triples(self.triples, self.item_entities, len(self.entities))

    def index(self, options: RecommenderOptions) -> GraphIndex:
        """The graph that the layers read."""
        edges = self.edges
        if options.architecture == "history" and self.features is None:
            edges = without_dead_ends(edges, len(self.items), len(self.nodes))
        return GraphIndex.from_triples(edges, len(self.nodes), len(self.relations))

    def population(self, fields: FixedFields) -> Population:
        degrees = fields.counts.degrees[: len(self.items)]
        degree = float(degrees.sum() / (degrees > 0).sum().clamp(min=1))
        return Population(
            len(self.users), len(self.nodes), len(self.relations), self.popularity, self.features, degree
        )


def _node_features(data: "RecommendationData") -> Tensor | None:
    if data.features is None:
        return None
    nodes = np.concatenate([data.item_nodes, np.arange(len(data.kg.entities))])
    return unit_rows(torch.from_numpy(data.features))[nodes]


def _restored_items(saved: Saved, name: str, users: int, items: int) -> UserItems:
    values = saved.ids(name, items).int()
    weights = saved.tensor(f"{name}_weights", len(values)) if f"{name}_weights" in saved else None
    return UserItems(_offsets(saved, name, users, len(values)), values, weights)


def _offsets(saved: Saved, name: str, rows: int, size: int) -> Tensor:
    offsets = functional.pad(saved.ids(f"{name}_lengths", size + 1).cumsum(0), (1, 0))
    if len(offsets) != rows + 1 or offsets[-1] != size:
        raise saved.damaged(f"the lengths of {name} do not add up")
    return offsets
