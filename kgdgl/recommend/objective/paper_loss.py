"""The papers' way to train a recommender: cross-entropy on likes and on uniformly drawn other items."""

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.run_products import run_products
from kgdgl.ops.totals import total
from kgdgl.recommend.model.paper import PaperRecommender
from kgdgl.recommend.objective.problem import RecommendationProblem, RecommenderObjective
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.padding import pads
from kgdgl.training.adam_optimizer import Adam
from kgdgl.training.optimizer import Optimizer

_TRAINED_PER_SCORED = 40  # how many pairs can be scored in the time it takes to train on one


class PaperObjective(RecommenderObjective[PaperRecommender]):
    """An example is one like with its fresh negatives."""

    decays = False

    def __init__(
        self, module: PaperRecommender, problem: RecommendationProblem, options: RecommenderOptions
    ) -> None:
        super().__init__(module, problem, options)
        self.examples = len(self.likes)
        self.validation_cost = (
            len(problem.exam.users) * len(module.likes) / (self.examples * _TRAINED_PER_SCORED)
        )
        self._owners = torch.repeat_interleave(self.likes.lengths.int())
        self._signs = torch.tensor([-1.0] + [1.0] * (options.negatives or 0), device=self.device)

    def optimizers(self) -> list[Optimizer]:
        assert self.options.lr
        return [Adam(self.module.parameters(), self.options.lr)]

    def loss(self, rows: Tensor, seed: int) -> Tensor:
        module, options = self.module, self.options
        assert options.negatives and options.l2 is not None
        users = self._owners[rows].long()
        items = torch.cat([self.likes.items[rows, None], self._unliked(users, options.negatives)], dim=1)
        roots = torch.where(items < 0, items[:, :1], items)  # a missing negative adds no node
        ids, fields = self._fields(roots.flatten(), options.hops, seed).compacted()
        vectors, inputs = module.user_table(users), module.inputs(ids)
        by_relation = module.relations(vectors)
        scores = run_products(vectors, module.encoded(by_relation, fields, inputs.vectors), None)
        weights = items >= 0 if self.likes.weights is None else (items >= 0) * self.likes.weights[rows, None]
        used = [vectors, module.relations.weight, *(layer.linear.weight for layer in module.layers)]
        squares = inputs.squares * (ids >= 0) if pads(ids) else inputs.squares
        others = torch.cat([part.flatten() for part in used])
        terms: list[tuple[Tensor, float | Tensor]] = [
            (squares, options.l2 / 2),
            (others.dot(others), options.l2 / 2),
        ]
        if self.ls_weight:
            terms.append(self._roughness(users, by_relation.exp(), items, seed))
        return total(functional.softplus(scores * self._signs) * weights, terms)
