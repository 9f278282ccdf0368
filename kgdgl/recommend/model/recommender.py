"""What both architectures of recommender share: the nodes' vectors, the relations' scores and the layers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgdgl.nn.kgcn import KGCNConv
from kgdgl.nn.kgnnls import KGNNLSConv
from kgdgl.nn.table import Table
from kgdgl.nn.user_conv import UserConv
from kgdgl.recommend.model.repeats import RepeatBonus
from kgdgl.recommend.options import KGCNOptions, KGNNLSOptions, RecommenderOptions
from kgdgl.sampling.fields import Fields

_SCORE_LIMIT = 15.0  # on u · r, whose exp is summed and divided in float32


@dataclass(frozen=True, eq=False)
class Population:
    """What a recommender is built for. The items are the first nodes.

    likes: float32 [items], each one's count in training; features: [nodes, F]; degree: the items' mean.
    first_new: the first of the items that came after training, if any did. launch: in time, the popularity
    that they are taken to have.
    """

    users: int
    nodes: int
    relations: int
    likes: Tensor
    features: Tensor | None
    degree: float
    is_timed: bool = False
    first_new: int | None = None
    launch: float | None = None


class Inputs(NamedTuple):
    """Some nodes as the first layer sees them.

    vectors: [n, d]; squares: [n], what L2 regularisation weighs; shares: [n], the graph's in an item, as
    `graph_shares` gives them; popularity: [all items], the likes that rank them.
    """

    vectors: Tensor
    squares: Tensor
    shares: Tensor
    popularity: Tensor


class RelationScores(nn.Module):
    """u · r for every relation, or uᵀ B r with a learned B, plus a learned offset if it has a start."""

    def __init__(self, relations: int, dim: int, std: float, bilinear: bool, offset: float | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.normal_(torch.empty(relations, dim), std=std))
        self.form = nn.Parameter(torch.eye(dim)) if bilinear else None
        self.offset = None if offset is None else nn.Parameter(torch.full((relations,), offset))

    def forward(self, users: Tensor) -> Tensor:
        """users: [n, d]. Returns [n, R]."""
        scores = functional.linear(
            users if self.form is None else users @ self.form, self.weight, self.offset
        )
        return functional.hardtanh(scores, -_SCORE_LIMIT, _SCORE_LIMIT)


class Recommender(nn.Module, ABC):
    """Scores items for users. KGCN and KGNN-LS differ in their layers, which the options choose."""

    likes: Tensor
    features: Tensor | None
    layers: Sequence[UserConv]

    def __init__(
        self,
        population: Population,
        options: RecommenderOptions,
        activations: list[Callable[[Tensor], Tensor] | None],
        std: float,
        offset: float | None = None,
    ) -> None:
        super().__init__()
        assert options.dim
        dim, features = options.dim, population.features
        self.nodes = Table(population.nodes, dim, std, splittable=True)
        bilinear = isinstance(options, KGNNLSOptions) and options.scoring == "bilinear"
        self.relations = RelationScores(population.relations, dim, std, bilinear, offset)
        self.add_module("layers", nn.ModuleList(_layer(options, dim, each) for each in activations))
        self.projection = None if features is None else nn.Linear(features.shape[1], dim, bias=False)
        self.is_timed = population.is_timed
        self.repeats = RepeatBonus() if options.repeats else None
        self.register_buffer("likes", population.likes, persistent=False)
        self.register_buffer("features", features, persistent=False)

    @abstractmethod
    def inputs(self, ids: Tensor, popularity: Tensor | None = None) -> Inputs:
        """ids: [n] nodes, or -1 for padding. popularity: [items], in place of their likes in training."""

    @abstractmethod
    def paired(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        """Each user's scores for their own run of the trees, [users, trees / users]."""

    @abstractmethod
    def shared(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        """Every user's score for every tree, [users, trees]."""

    def encoded(self, scores: Tensor, fields: Fields, vectors: Tensor) -> Tensor:
        """The layers' result at each root, [trees, d]. scores: the users' for the relations."""
        if not self.layers:
            return vectors.index_select(0, fields.rows[0].flatten())
        levels: Any = vectors
        for layer in self.layers:
            levels = layer(fields, levels, scores)
        return levels[0].squeeze(1)

    def values_a_user(self, fields: Fields) -> int:
        """How many `shared` holds for each user, in its widest tensor."""
        return fields.num_rows

    def tuned_options(self) -> dict[str, float]:
        """The values of the options that training tunes."""
        return {}

    def queries(self, users: Tensor) -> Tensor:
        """What multiplies `item_vectors` in these users' scores."""
        return users

    def item_vectors(self, fields: Fields, inputs: Inputs) -> Tensor:
        """The roots as a user without a taste of their own sees them, [trees, d]."""
        nobody = inputs.vectors.new_zeros(1, inputs.vectors.shape[1])
        return self.encoded(self.relations(nobody), fields, inputs.vectors)

    def with_features(self, ids: Tensor, vectors: Tensor) -> Tensor:
        if self.projection is None or self.features is None:
            return vectors
        return vectors + self.projection(self.features.index_select(0, ids.clamp(min=0)))


def _layer(options: RecommenderOptions, dim: int, activation: Callable[[Tensor], Tensor] | None) -> UserConv:
    if isinstance(options, KGCNOptions):
        return KGCNConv(dim, dim, options.aggregator, activation, bias=activation is not None)
    return KGNNLSConv(dim, dim, activation)
