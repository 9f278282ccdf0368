"""The default recommender: users made from their likes, and linear layers.

    score(u, i) = u · x_i / τ + g_i (u / τ + t) · layers_u(i) + a log(likes_i)

u is the direction of the sum of the liked items' own unit vectors. g_i = c / (c + likes_i) is the graph's
share in an item, and x_i is its own unit vector times 1 − g_i, so an item that nobody has liked is all
graph. t is the taste that all users have in common.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgdgl.ops.generators import generator
from kgdgl.ops.lengths import squared_lengths
from kgdgl.ops.products import product
from kgdgl.ops.transposition import transposed
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.model.recommender import Inputs, Population, Recommender, run_products
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.fields import Fields, distinct

_STD = 1e-2
_SOFTNESS = 0.1  # added to a vector's squared length, so that a new one has no huge gradient
_TEMPERATURE, _GRAPH_PRIOR = 0.18, 2.0  # where tuning starts


class HistoryRecommender(Recommender):
    """`tuned` holds log τ and log c. `unused_offset` is added to the scores of items without a like."""

    tuned: Tensor
    unused_offset: Tensor

    def __init__(self, population: Population, options: RecommenderOptions) -> None:
        # At this offset an item's edges together weigh as much as its loop does in KGNN-LS.
        super().__init__(
            population, options, [None] * options.hops, _STD, -math.log(max(population.degree, 1))
        )
        dim, self.cold_share = self.nodes.weight.shape[1], options.cold_share
        self.taste = nn.Parameter(torch.zeros(dim))
        self.popularity = nn.Parameter(
            torch.tensor([0.5, 0.0])
        )  # a, and what stands for its term without likes
        self.register_buffer("tuned", torch.tensor([_TEMPERATURE, _GRAPH_PRIOR]).log())
        self.register_buffer("unused_offset", torch.zeros(()))
        self.typical_likes = float(population.likes.sum() / (population.likes > 0).sum().clamp(min=1))
        for layer in self.layers:
            layer.linear.weight.data.copy_(torch.eye(dim).repeat(1, layer.linear.in_features // dim))
        if self.projection is not None:
            nn.init.zeros_(self.projection.weight)

    def users(self, likes: UserItems, ids: Tensor) -> Tensor:
        own = likes.rows(ids)
        items, places = distinct(own.items, len(self.likes))
        return user_vectors(self.directions(items), UserItems(own.offsets, places, own.weights))

    def directions(self, items: Tensor) -> Tensor:
        """The items' own vectors, of about unit length."""
        vectors = self.nodes(items)
        return vectors * (squared_lengths(vectors) + _SOFTNESS).rsqrt().unsqueeze(1)

    def inputs(self, ids: Tensor) -> Inputs:
        """In training, some items pass for unused ones. Only entities, of free length, are penalised."""
        rows, items = self.nodes(ids), ids < len(self.likes)
        likes = self.likes[ids * items] * items
        if self.training and self.cold_share:
            likes = likes * (torch.rand_like(likes, generator=generator(likes.device)) >= self.cold_share)
        squares = squared_lengths(rows)
        scales = torch.where(items, (1 - self._graph_share(likes)) * (squares + _SOFTNESS).rsqrt(), 1)
        return Inputs(self.with_features(ids, rows * scales.unsqueeze(1)), likes, squares * ~items)

    def paired(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        (own, likes), queries = _roots(fields, inputs), users / self.tuned[0].exp()
        graph, pulled = own, queries + self.taste
        if self.layers:
            (*inner, last), scores, levels = self.layers, self.relations(users), inputs.vectors
            for layer in inner:
                levels = layer(fields, levels, scores)
            # The last matrix multiplies one query for each user, not one vector for each pair.
            graph, pulled = last.joined(fields, own, levels, scores), pulled @ last.linear.weight
        likes = likes.view(len(users), -1)
        direct = run_products(queries, own) + self._bias(likes)
        return torch.addcmul(direct, self._graph_share(likes), run_products(pulled, graph))

    def shared(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        (own, likes), queries = _roots(fields, inputs), users / self.tuned[0].exp()
        direct = product(own, queries.T).add_(self._bias(likes).unsqueeze(1))
        graph = self._through(users, queries, fields, inputs)
        return transposed(direct.addcmul_(self._graph_share(likes).unsqueeze(1), graph))

    def item_vectors(self, fields: Fields, inputs: Inputs) -> Tensor:
        own, likes = _roots(fields, inputs)
        return own + self._graph_share(likes).unsqueeze(1) * super().item_vectors(fields, inputs)

    def _through(self, users: Tensor, queries: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        """The graph's term, [trees, users]. The layers are linear, so the queries can go in first."""
        queries = queries + self.taste
        for layer in reversed(self.layers):
            queries = layer.pulled_back(queries)
        values = product(inputs.vectors, queries.T)
        if not self.layers:
            return values.index_select(0, fields.rows[0].flatten())
        weights = self.relations(users).exp().T.contiguous()
        levels: Tensor | list[Tensor] = values
        for layer in self.layers:
            levels = layer.shared(fields, levels, weights)
        return levels[0]

    def _graph_share(self, likes: Tensor) -> Tensor:
        return 1 / (1 + likes / self.tuned[1].exp())

    def _bias(self, likes: Tensor) -> Tensor:
        unused = self.popularity[1] if self.training else self.popularity[1] + self.unused_offset
        return torch.where(
            likes > 0, self.popularity[0] * (likes.clamp(min=1) / self.typical_likes).log(), unused
        )


def user_vectors(table: Tensor, likes: UserItems) -> Tensor:
    """The direction of the weighted sum of each user's rows of `table`; zero for a user without any."""
    sums = functional.embedding_bag(
        likes.items.long(), table, likes.offsets[:-1], mode="sum", per_sample_weights=likes.weights
    )
    return functional.normalize(sums, dim=1)


def _roots(fields: Fields, inputs: Inputs) -> tuple[Tensor, Tensor]:
    rows = fields.rows[0].flatten()
    return inputs.vectors.index_select(0, rows), inputs.likes.index_select(0, rows)
