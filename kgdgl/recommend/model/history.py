"""The default recommender: users made from their likes, and linear layers.

    score(u, i) = u · x_i / τ + g_i (u / τ + t) · layers_u(i) + a log(popularity_i)

u is the direction of the sum of the liked items' own unit vectors. g_i = c / (c + likes_i) is the graph's
share in an item, and x_i is its own unit vector times 1 − g_i, so an item that nobody has liked is all
graph. t is the taste that all users have in common. likes_i counts those that trained the weights alone.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgdgl.ops.item_terms import graph_shares, mixed_scores, unit_rows
from kgdgl.ops.products import product
from kgdgl.ops.run_products import run_products
from kgdgl.ops.transposition import transposed
from kgdgl.recommend.model.recommender import Inputs, Population, Recommender
from kgdgl.recommend.model.shared_trees import by_matrix, linear_layer
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.fields import Fields
from kgdgl.sampling.seeds import fresh_seed

_STD = 1e-2
_SOFTNESS = 0.1  # added to a vector's squared length, so that a new one has no huge gradient
_TEMPERATURE, _GRAPH_PRIOR = 0.18, 2.0  # where tuning starts
_TREND_FLOOR = 0.1  # of the mean trend; a few days without a sale say little
_NEW_OFFSET = -0.7  # at 0, training gives an item that it hides an average item's likes; this is half that


class Tastes(NamedTuple):
    """What the scores need of some users.

    queries: u / τ; pulled: u / τ + t, times the last layer's matrix, which then multiplies one query for each
    user and not one vector for each pair; scores: [users, R], for the relations; weights: their exp.
    """

    queries: Tensor
    pulled: Tensor
    scores: Tensor
    weights: Tensor


class HistoryRecommender(Recommender):
    """`tuned` holds log τ and log c. `unused_offset` is added to the scores of items without a like.

    `trend_boost` multiplies a, after training.
    """

    tuned: Tensor
    unused_offset: Tensor
    trend_boost: Tensor

    def __init__(self, population: Population, options: RecommenderOptions) -> None:
        # At this offset an item's edges together weigh as much as its loop does in KGNN-LS.
        super().__init__(
            population, options, [None] * options.hops, _STD, -math.log(max(population.degree, 1))
        )
        dim = self.nodes.weight.shape[1]
        self.taste = nn.Parameter(torch.zeros(dim))
        self.popularity = nn.Parameter(torch.tensor([0.5, 0.0]))  # a, and its term for an unused item
        self.register_buffer("tuned", torch.tensor([_TEMPERATURE, _GRAPH_PRIOR]).log())
        self.register_buffer("unused_offset", torch.zeros(()))
        self.register_buffer("trend_boost", torch.ones(()), persistent=self.is_timed)
        self.first_new, self.launch = population.first_new, population.launch
        self.typical_likes = float(population.likes.sum() / (population.likes > 0).sum().clamp(min=1))
        for layer in self.layers:
            layer.linear.weight.data.copy_(torch.eye(dim).repeat(1, layer.linear.in_features // dim))
        if self.projection is not None:
            nn.init.zeros_(self.projection.weight)

    def tuned_options(self) -> dict[str, float]:
        temperature, prior = (float(f"{value:.4g}") for value in self.tuned.exp())
        return {"temperature": temperature, "graph_prior": prior}

    def queries(self, users: Tensor) -> Tensor:
        return users / self.tuned[0].exp()

    def log_popularity(self, popularity: Tensor) -> Tensor:
        """What a multiplies. popularity: on the scale of the training likes."""
        return (popularity.clamp(min=1e-3) / self.typical_likes + _TREND_FLOOR * self.is_timed).log()

    def directions(self, rows: Tensor) -> Tensor:
        """Items' own vectors, of about unit length, from their rows of the table."""
        return unit_rows(rows, None, _SOFTNESS)[0]

    def inputs(self, ids: Tensor, popularity: Tensor | None = None) -> Inputs:
        inputs = self.inputs_of(ids, self.nodes.padded(ids))
        return inputs if popularity is None else inputs._replace(popularity=popularity)

    def inputs_of(self, ids: Tensor, rows: Tensor, hidden: float = 0.0) -> Inputs:
        """A share `hidden` of the items pass for unused. Only entities, of free length, are penalised."""
        shares = graph_shares(self.likes, self.tuned[1], ids, hidden, fresh_seed() if hidden else 0)
        vectors, squares = unit_rows(rows, shares, _SOFTNESS)
        return Inputs(self.with_features(ids, vectors), squares, shares, self.likes)

    def tastes(self, users: Tensor) -> Tastes:
        queries, scores = self.queries(users), self.relations(users)
        # Where there is a trend, it alone speaks for a user without a history.
        pulled = queries + (self.taste * users.any(1, keepdim=True) if self.is_timed else self.taste)
        return Tastes(
            queries, pulled @ self.layers[-1].linear.weight if self.layers else pulled, scores, scores.exp()
        )

    def paired(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        return self.paired_scores(self.tastes(users), fields, inputs)

    def shared(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        return self.shared_scores(self.tastes(users), fields, inputs)

    def paired_scores(
        self, tastes: Tastes, fields: Fields, inputs: Inputs, logs: Tensor | None = None
    ) -> Tensor:
        """`paired`. Training gives the `log_popularity` of each tree's root as `logs`, [trees, 1]."""
        roots, levels = fields.rows[0].view(len(tastes.queries), -1), inputs.vectors
        direct = run_products(tastes.queries, levels, roots)
        if self.layers:
            *inner, last = self.layers
            for layer in inner:
                levels = layer(fields, levels, tastes.scores)
            graph = run_products(
                tastes.pulled, last.joined(fields, levels, tastes.scores, tastes.weights), None
            )
        else:
            graph = run_products(tastes.pulled, levels, roots)
        return self._mixed(direct.view(-1, 1), graph.view(-1, 1), fields, inputs, logs).view_as(roots)

    def shared_scores(
        self, tastes: Tastes, fields: Fields, inputs: Inputs, logs: Tensor | None = None
    ) -> Tensor:
        """`shared`. Training gives `logs` as for `paired_scores`, or one for each user, [trees, users]."""
        own = functional.embedding(fields.rows[0].flatten(), inputs.vectors)
        graph = (
            self._through(tastes, fields, inputs.vectors) if self.layers else product(own, tastes.pulled.T)
        )
        return transposed(self._mixed(product(own, tastes.queries.T), graph, fields, inputs, logs))

    def item_vectors(self, fields: Fields, inputs: Inputs) -> Tensor:
        roots = fields.rows[0].flatten()
        return inputs.vectors[roots] + inputs.shares[roots, None] * super().item_vectors(fields, inputs)

    def _through(self, tastes: Tastes, fields: Fields, vectors: Tensor) -> Tensor:
        """The graph's term, [trees, users]. The layers are linear, so the queries can go in first."""
        *inner, last = self.layers
        queries, weights = by_matrix(last, tastes.pulled), tastes.weights.T
        for layer in reversed(inner):
            queries = by_matrix(layer, queries @ layer.linear.weight)
        levels: Tensor | list[Tensor] = product(vectors, queries.T)
        for layer in self.layers:
            levels = linear_layer(layer, fields, levels, weights)
        return levels[0]

    def _mixed(
        self, direct: Tensor, graph: Tensor, fields: Fields, inputs: Inputs, logs: Tensor | None
    ) -> Tensor:
        """The scores from their two products, all [trees, users]."""
        offsets = None
        if logs is None:
            logs = self.trend_boost * self.log_popularity(popularity := inputs.popularity[fields.nodes[0]])
            # The offset stands for a popularity that is not known, so one that is known does not add to it.
            term = (self.popularity[0] * logs).maximum(self.unused_offset)
            offsets = torch.where(popularity > 0, term, self.unused_offset)
            if self.first_new is not None:  # unlike an unused item, a new one has not been passed over
                offsets = torch.where(fields.nodes[0] >= self.first_new, self._new_offset(), offsets)
        return mixed_scores(direct, graph, inputs.shares, fields.rows[0], logs, self.popularity, offsets)

    def _new_offset(self) -> Tensor:
        """In time, a new item is taken to sell as the latest launches do. It is never below an unused one."""
        if self.launch is None:
            return self.unused_offset.clamp(min=_NEW_OFFSET)
        logs = self.trend_boost * self.log_popularity(self.likes.new_full((), self.launch))
        return self.unused_offset.maximum(self.popularity[0] * logs)
