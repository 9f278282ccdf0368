"""The recommender as the papers have it."""

import torch
from torch import Tensor

from kgdgl.graph.user_items import UserItems
from kgdgl.models.recommender import Inputs, Population, Recommender
from kgdgl.nn.table import Table
from kgdgl.options.recommenders import RecommenderOptions
from kgdgl.sampling.fields import Fields

_STD = 0.03
_TILE_VALUES = 1 << 20  # of the widest level that the layers make at once


class PaperRecommender(Recommender):
    """score = the user's own vector · the item's after H layers, with ReLU inside and tanh last."""

    def __init__(self, population: Population, options: RecommenderOptions) -> None:
        activations = [torch.relu] * (options.hops - 1) + [torch.tanh][: options.hops]
        super().__init__(population, options, list(activations), _STD)
        self.user_table = Table(population.users, self.nodes.weight.shape[1], _STD, splittable=True)

    def users(self, likes: UserItems, ids: Tensor) -> Tensor:
        return self.user_table(ids)

    def inputs(self, ids: Tensor) -> Inputs:
        vectors = self.with_features(ids, self.nodes(ids))
        return Inputs(vectors, vectors.new_zeros(len(ids)), vectors.square().sum())

    def paired(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        items = self.encoded(users, fields, inputs.vectors).unflatten(0, (len(users), -1))
        return (items * users.unsqueeze(1)).sum(2)

    def shared(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        trees, widest = len(fields.nodes[0]), fields.nodes[max(len(self.layers) - 1, 0)].numel()
        count = min(len(users), 1 + _TILE_VALUES // (widest * users.shape[1]))
        repeated = fields.of(torch.arange(trees, device=users.device).repeat(count))
        tiles = users.split(count)
        return torch.cat([self.paired(tile, repeated.of(slice(len(tile) * trees)), inputs) for tile in tiles])
