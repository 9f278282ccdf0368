"""The names, likes and graph that a recommender answers from, and their saved form."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.data.splits import HeldOut
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.graph.index import GraphIndex
from kgdgl.nn.feature_input import unit_rows
from kgdgl.recommend.data.habits import HABITS
from kgdgl.recommend.data.item_nodes import node_triples, without_dead_ends
from kgdgl.recommend.data.moment import Moment
from kgdgl.recommend.data.telling_edges import most_telling
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.store.saved import Saved

if TYPE_CHECKING:
    from kgdgl.recommend.data.dataset import RecommendationData

_VOCABULARIES = ("users", "items", "entities", "relations")
_TRACE = 0.01  # of a like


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
class Record:
    """All on the CPU. triples: between entities; known: the pairs of any part; features: by node.

    likes: those that trained the weights. histories: those, and the ones that fitting held out.
    moment: where times are used; train: the likes from before the validation part, if that is no longer
    held out. guests: [items], their likes, where no times are used.
    catalogues: packed cells, the latest last. stock: the items that today's catalogue lists, if there is one.
    first_new: the first of the items that such catalogues have added.
    """

    users: Vocabulary
    items: Vocabulary
    entities: Vocabulary
    relations: Vocabulary
    triples: Tensor
    item_entities: Tensor
    likes: UserItems
    histories: UserItems
    known: UserItems
    features: Tensor | None
    valid: HeldOut
    test: HeldOut
    moment: Moment | None = None
    train: UserItems | None = None
    guests: Tensor | None = None
    catalogues: tuple[Tensor, ...] = field(default=(), kw_only=True)
    stock: Tensor | None = field(default=None, kw_only=True)
    first_new: int | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, data: "RecommendationData") -> Self:
        names = data.users, data.items, data.kg.entities, data.kg.relations
        graph = torch.tensor(data.kg.triples), torch.tensor(data.item_entities)
        likes = histories = UserItems.of(data.train, len(data.users), data.weights)
        if len(data.histories[0]) > len(likes):
            histories = UserItems.of(data.histories[0], len(data.users), data.histories[1])
        known, features = UserItems.of(data.known, len(data.users)), _node_features(data)
        cells = () if data.cells is None else (torch.from_numpy(data.cells),)
        guests = None if data.guests is None or data.timeline else torch.from_numpy(data.guests).float()
        parts = *names, *graph, likes, histories, known, features, data.valid, data.test
        return cls(*parts, guests=guests, catalogues=cells)

    @classmethod
    def restored(cls, saved: Saved) -> Self:
        users, items, entities, relations = (
            Vocabulary.from_table(saved.table(name)) for name in _VOCABULARIES
        )
        triples = saved.ids("triples", (len(entities), len(relations), len(entities)))
        graph = triples, saved.ids("item_entities", len(entities), low=-1).view(len(items))
        sizes = len(users), len(items)
        known, (likes, histories, moment) = _restored_items(saved, "known", *sizes), _state(saved, "", *sizes)
        train = _restored_items(saved, "train", *sizes) if "train" in saved else None
        guests = saved.tensor("guests", len(items)) if "guests" in saved else None
        features = saved.tensor("features", len(items) + len(entities), None) if "features" in saved else None
        valid, test = (HeldOut.of(saved.ids(name, sizes, low=-1).numpy()) for name in ("valid", "test"))
        parts = users, items, entities, relations, *graph, likes, histories, known, features, valid, test
        stock = saved.ids("stock", len(items)) if "stock" in saved else None
        first_new = int(saved.ids("first_new", len(items) + 1).view(())) if "first_new" in saved else None
        catalogues = _restored_catalogues(saved)
        return cls(*parts, moment, train, guests, catalogues=catalogues, stock=stock, first_new=first_new)

    def in_state(self, saved: Saved, prefix: str) -> Self:
        """With the likes and the moment that were saved by `state_tensors`, under a prefix."""
        likes, histories, moment = _state(saved, prefix, len(self.users), len(self.items))
        return replace(self, likes=likes, histories=histories, moment=moment)

    def tables(self) -> dict[str, pa.Table]:
        return {name: getattr(self, name).to_table() for name in _VOCABULARIES}

    def tensors(self) -> dict[str, Tensor]:
        found = {"triples": self.triples, "item_entities": self.item_entities, "features": self.features}
        found |= {name: torch.from_numpy(getattr(self, name).joined()) for name in ("valid", "test")}
        found |= {"stock": self.stock} | {f"catalogue_{n}": cells for n, cells in enumerate(self.catalogues)}
        found |= {} if self.first_new is None else {"first_new": torch.tensor([self.first_new])}
        found |= _item_tensors("known", self.known) | _item_tensors("train", self.train)
        return _present(found | {"guests": self.guests}) | self.state_tensors()

    def state_tensors(self) -> dict[str, Tensor]:
        """The part that changes as time goes on."""
        histories = _item_tensors("histories", None if self.histories is self.likes else self.histories)
        moment = self.moment.tensors() if self.moment else {}
        return _present(_item_tensors("likes", self.likes) | histories | moment)

    @property
    def tested_likes(self) -> UserItems:
        """What figures may know of the users. In time, that is all that came before the moment."""
        return self.histories if self.moment else self.likes

    def evidence(self) -> Tensor:
        """How many likes stand behind each item's own vector.

        A user's only like says that the item sells, but not what it is like. Where a trend says the first,
        such a like counts next to nothing, and the graph goes on speaking for the item.
        """
        counts = self.likes.counts(len(self.items))
        if not self.moment:
            return counts
        lone = self.likes.items[self.likes.offsets[:-1][self.likes.lengths == 1]]
        return (counts - torch.bincount(lone, minlength=len(counts))).maximum(_TRACE * (counts > 0))

    def with_new_items(self, items: Vocabulary) -> Self:
        """items: these, and then some that have not sold."""
        added = len(items) - len(self.items)
        guests = None if self.guests is None else functional.pad(self.guests, (0, added))
        return replace(
            self, items=items, moment=self.moment and self.moment.with_new_items(added), guests=guests
        )

    def launch_popularity(self) -> float | None:
        """The moment's `launch`, on the scale of `popularity`."""
        if self.moment is None:
            return None
        return self.moment.launch * len(self.likes) / float(self.moment.trend.sum())

    def popularity(self, likes: UserItems) -> Tensor:
        """The trend, or else the count among `likes` and the guests', on the scale of the training likes."""
        if self.moment:
            return self.moment.trend * (len(self.likes) / self.moment.trend.sum())
        counts = likes.counts(len(self.items)) + (0 if self.guests is None else self.guests)
        return counts * (len(self.likes) / float(counts.double().sum()))

    @property
    def nodes(self) -> NodeNames:
        return NodeNames(self.items, self.entities)

    @cached_property
    def edges(self) -> Tensor:
        """The triples between nodes."""
        return node_triples(self.triples, self.item_entities, len(self.entities))

    def index(self, options: RecommenderOptions) -> GraphIndex:
        """The graph that the layers read."""
        edges = self.edges
        if options.architecture == "history" and self.features is None:
            edges = without_dead_ends(edges, len(self.items), len(self.nodes))
        if options.architecture == "history" and self.catalogues:
            degrees = torch.bincount(edges[:, 2], minlength=len(self.nodes))
            edges = edges[most_telling(edges, degrees, len(self.items), options.neighbors)]
        return GraphIndex.from_triples(edges, len(self.nodes), len(self.relations))


def _node_features(data: "RecommendationData") -> Tensor | None:
    if data.features is not None:
        nodes = np.concatenate([data.item_nodes, np.arange(len(data.kg.entities))])
        return unit_rows(torch.from_numpy(data.features))[nodes]
    if (earlier := data.earlier) is None or earlier.features is None:
        return None
    rows = torch.from_numpy(earlier.nodes.positions_of(NodeNames(data.items, data.kg.entities)))
    return earlier.features[rows] * (rows >= 0)[:, None]


def _restored_catalogues(saved: Saved) -> tuple[Tensor, ...]:
    names = itertools.takewhile(saved.__contains__, map("catalogue_{}".format, itertools.count()))
    return tuple(saved.tensor(name, None, dtype=torch.uint8) for name in names)


def _restored_items(saved: Saved, name: str, users: int, items: int) -> UserItems:
    values = saved.ids(name, items).int()
    weights = saved.tensor(f"{name}_weights", len(values)) if f"{name}_weights" in saved else None
    habits = saved.tensor(f"{name}_habits", len(values), HABITS) if f"{name}_habits" in saved else None
    return UserItems(saved_offsets(saved, name, users, len(values)), values, weights, habits)


def _state(saved: Saved, prefix: str, users: int, items: int) -> tuple[UserItems, UserItems, Moment | None]:
    likes = histories = _restored_items(saved, f"{prefix}likes", users, items)
    if f"{prefix}histories" in saved:
        histories = _restored_items(saved, f"{prefix}histories", users, items)
    return likes, histories, Moment.restored(saved, prefix, items)


def _item_tensors(name: str, rows: UserItems | None) -> dict[str, Tensor | None]:
    if rows is None:
        return {}
    parts = {"": rows.items, "_lengths": rows.lengths, "_weights": rows.weights, "_habits": rows.habits}
    return {name + ending: part for ending, part in parts.items()}


def _present(tensors: Mapping[str, Tensor | None]) -> dict[str, Tensor]:
    return {name: value for name, value in tensors.items() if value is not None}


def saved_offsets(saved: Saved, name: str, rows: int, size: int) -> Tensor:
    """Where each of `rows` rows starts among `size` values, from their saved lengths."""
    offsets = functional.pad(saved.ids(f"{name}_lengths", size + 1).cumsum(0), (1, 0))
    if len(offsets) != rows + 1 or offsets[-1] != size:
        raise saved.damaged(f"the lengths of {name} do not add up")
    return offsets
