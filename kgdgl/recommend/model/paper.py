"""The recommender as the papers have it."""

import torch
from torch import Tensor

from kgdgl.nn.table import Table
from kgdgl.ops.lengths import with_squares
from kgdgl.ops.run_products import run_products
from kgdgl.ops.transposition import transposed
from kgdgl.recommend.model.recommender import Inputs, Population, Recommender
from kgdgl.recommend.model.shared_trees import activated_layers
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.fields import Fields

_STD = 0.03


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
        return run_products(users, self.encoded(self.relations(users), fields, inputs.vectors), None)

    def values_a_user(self, fields: Fields) -> int:
        return len(fields.nodes[0])

    @torch.no_grad()
    def shared(self, users: Tensor, fields: Fields, inputs: Inputs) -> Tensor:
        if not self.layers:
            return users @ inputs.vectors[fields.rows[0].flatten()].T
        weights = self.relations(users).exp().T
        return transposed(activated_layers(self.layers, fields, inputs.vectors, weights, users.T))
