"""The default recommender: users made from their likes, and linear layers.

    score(u, i) = u · x_i / τ + g_i (u / τ + t) · layers_u(i) + a log(popularity_i)

u is the direction of the sum of the liked items' own unit vectors. g_i = c / (c + likes_i) is the graph's
share in an item, and x_i is its own unit vector times 1 − g_i, so an item that nobody has liked is all
graph. t is the taste that all users have in common. likes_i counts those that trained the weights alone.
"""

import math

import torch
from torch import Tensor, nn

from kgdgl.ops.generators import generator
from kgdgl.ops.lengths import squared_lengths
from kgdgl.ops.products import product
from kgdgl.ops.transposition import transposed
from kgdgl.recommend.model.recommender import Inputs, Population, Recommender, run_products
from kgdgl.recommend.model.shared_trees import linear_layer, pulled_back
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.fields import Fields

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
        self.popularity = nn.Parameter(torch.tensor([0.5, 0.0]))  # a, and its term for an unused item
        self.register_buffer("tuned", torch.tensor([_TEMPERATURE, _GRAPH_PRIOR]).log())
        self.register_buffer("unused_offset", torch.zeros(()))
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

    def directions(self, items: Tensor) -> Tensor:
        """The items' own vectors, of about unit length."""
        vectors = self.nodes(items)
        return vectors * (squared_lengths(vectors) + _SOFTNESS).rsqrt().unsqueeze(1)

    def inputs(self, ids: Tensor, popularity: Tensor | None = None) -> Inputs:
        """In training, some items pass for unused ones. Only entities, of free length, are penalised."""
        rows, items = self.nodes(ids), ids < len(self.likes)
        likes = self.likes[ids * items] * items
        if self.training and self.cold_share:
            likes = likes * (torch.rand_like(likes, generator=generator(likes.device)) >= self.cold_share)
        popularity = likes if popularity is None else popularity[ids * items] * items
        squares = squared_lengths(rows)
        scales = torch.where(items, (1 - self._graph_share(likes)) * (squares + _SOFTNESS).rsqrt(), 1)
        return Inputs(
            self.with_features(ids, rows * scales.unsqueeze(1)), likes, popularity, squares * ~items
        )

    def paired(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        (own, shares, biases), queries = self._roots(fields, inputs), self.queries(users)
        graph, pulled = own, queries + self.taste
        if self.layers:
            (*inner, last), scores, levels = self.layers, self.relations(users), inputs.vectors
            for layer in inner:
                levels = layer(fields, levels, scores)
            # The last matrix multiplies one query for each user, not one vector for each pair.
            graph, pulled = last.joined(fields, own, levels, scores), pulled @ last.linear.weight
        direct = run_products(queries, own) + biases.view(len(users), -1)
        return torch.addcmul(direct, shares.view_as(direct), run_products(pulled, graph))

    def shared(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        (own, shares, biases), queries = self._roots(fields, inputs), self.queries(users)
        direct = product(own, queries.T).add_(biases.unsqueeze(1))
        graph = self._through(users, queries, fields, inputs)
        return transposed(direct.addcmul_(shares.unsqueeze(1), graph))

    def item_vectors(self, fields: Fields, inputs: Inputs) -> Tensor:
        own, shares, _ = self._roots(fields, inputs)
        return own + shares.unsqueeze(1) * super().item_vectors(fields, inputs)

    def _through(self, users: Tensor, queries: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        """The graph's term, [trees, users]. The layers are linear, so the queries can go in first."""
        queries = queries + self.taste
        for layer in reversed(self.layers):
            queries = pulled_back(layer, queries)
        values = product(inputs.vectors, queries.T)
        if not self.layers:
            return values.index_select(0, fields.rows[0].flatten())
        weights = self.relations(users).exp().T.contiguous()
        levels: Tensor | list[Tensor] = values
        for layer in self.layers:
            levels = linear_layer(layer, fields, levels, weights)
        return levels[0]

    def _graph_share(self, likes: Tensor) -> Tensor:
        return 1 / (1 + likes / self.tuned[1].exp())

    def _roots(self, fields: Fields, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor]:
        """Each root's own vector, the graph's share in it, and the term for its popularity."""
        own, likes, popularity = (part.index_select(0, fields.rows[0].flatten()) for part in inputs[:3])
        term = self.popularity[0] * (popularity.clamp(min=1e-3) / self.typical_likes).log()
        # The offset stands for a popularity that is not known, so one that is known does not add to it.
        offset = self.unused_offset * (not self.training)
        unused = self.popularity[1] + torch.where(popularity > 0, torch.maximum(term, offset), offset)
        return own, self._graph_share(likes), torch.where(likes > 0, term, unused)
