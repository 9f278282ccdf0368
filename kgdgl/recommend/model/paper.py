"""The recommender as the papers have it."""

import torch
from torch import Tensor

from kgdgl.nn.table import Table
from kgdgl.ops.lengths import with_squares
from kgdgl.ops.run_products import run_products
from kgdgl.ops.transposition import transposed
from kgdgl.recommend.model.recommender import Inputs, Population, Recommender
from kgdgl.recommend.model.shared_trees import FirstLayer
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.fields import Fields

_STD = 0.03
_TILE_VALUES = 1 << 22  # of the widest level that the layers make at once
_TILE_USERS = 32


class PaperRecommender(Recommender):
    """score = the user's own vector · the item's after H layers, with ReLU inside and tanh last."""

    def __init__(self, population: Population, options: RecommenderOptions) -> None:
        activations = [torch.relu] * (options.hops - 1) + [torch.tanh][: options.hops]
        super().__init__(population, options, list(activations), _STD)
        self.user_table = Table(population.users, self.nodes.weight.shape[1], _STD, splittable=True)

    def inputs(self, ids: Tensor, popularity: Tensor | None = None) -> Inputs:
        vectors = self.with_features(ids, self.nodes.padded(ids))
        return Inputs(*with_squares(vectors), self.likes[:0], self.likes)

    def paired(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        return run_products(users, self.encoded(users, fields, inputs.vectors), None)

    @torch.no_grad()
    def shared(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        if not self.layers:
            return users @ self.encoded(users, fields, inputs.vectors).T
        layer, scores = FirstLayer(self.layers[0], inputs.vectors), self.relations(users)
        if len(self.layers) == 1:
            return transposed(layer(fields, 0, scores.exp().T, users.T))
        out = users.new_empty(len(users), len(fields.nodes[0]))
        widest = fields.k ** (len(self.layers) - 1) * users.shape[1]
        count = max(1, _TILE_VALUES // (_TILE_USERS * widest))
        for first in range(0, out.shape[1], count):
            trees = slice(first, first + count)
            for tile in zip(
                *(part.split(_TILE_USERS) for part in (users, scores, out[:, trees])), strict=True
            ):
                tile[2].copy_(self._deep(fields.of(trees), layer, *tile[:2]))
        return out

    def _deep(self, fields: Fields, first: FirstLayer, users: Tensor, scores: Tensor) -> Tensor:
        """After the first layer, each user has a copy of the trees."""
        (_, *later), weights = self.layers, scores.exp().T
        levels = [
            first(fields, hop, weights).view(-1, fields.k**hop, users.shape[1])
            for hop in range(len(self.layers))
        ]
        copies = fields.pruned().of(
            torch.arange(len(fields.nodes[0]), device=users.device).repeat(len(users))
        )
        for layer in later:
            levels = layer(copies, levels, scores)
        return run_products(users, levels[0].squeeze(1), None)
