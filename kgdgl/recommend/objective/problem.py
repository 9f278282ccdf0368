"""What training shares between the two architectures of recommender: fields, smoothness and validation."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.nn.label_smoothness import LabelSmoothness
from kgdgl.ops.generators import generator
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.metrics.exam import Exam
from kgdgl.recommend.metrics.measures import validation_exam
from kgdgl.recommend.model.fixed_fields import FixedFields
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.options import KGNNLSOptions, RecommenderOptions
from kgdgl.sampling.fields import Fields, counts_of, sampled_neighbors
from kgdgl.sampling.seeds import hop_seeds
from kgdgl.training.objective import Objective


@dataclass(frozen=True, eq=False)
class RecommendationProblem:
    """All on the module's device, but for the validation `exam`. Nothing here comes from the test part."""

    likes: UserItems
    index: GraphIndex
    fields: FixedFields
    exam: Exam

    @classmethod
    def of(cls, record: Record, options: RecommenderOptions, device: torch.device) -> Self:
        index = record.index(options).to(device)
        fields = FixedFields.drawn(index, len(record.items), options)
        return cls(record.likes.to(device), index, fields, validation_exam(record, options))


class RecommenderObjective[M: Recommender](Objective):
    module: M

    def __init__(self, module: M, problem: RecommendationProblem, options: RecommenderOptions) -> None:
        self.module, self.problem, self.options = module, problem, options
        self.likes, self.device = problem.likes, problem.index.device
        self._counts, self._smoothness = counts_of(problem.index), LabelSmoothness()

    def validate(self) -> dict[str, float]:
        if not len(self.problem.exam.users):
            return {}
        scorer = ItemScorer.of(self.module, self.problem.fields, self.likes)
        figures = self.problem.exam.taken(scorer, self.device).rankings()
        return {"ndcg@100": figures["ndcg@100"], **figures}

    def _fields(self, roots: Tensor, hops: int, seed: int) -> Fields:
        """Freshly sampled trees."""
        index, repeats = self.problem.index, self.options.architecture == "paper"
        neighbors = sampled_neighbors(index, self.options.neighbors, hop_seeds(seed, hops), repeats)
        return Fields.grown(roots, hops, neighbors, self._counts, index.num_relations)

    def _unliked(self, users: Tensor, count: int) -> Tensor:
        """Items drawn evenly from outside each user's training likes, [users, count]; -1 if there is none."""
        draws = torch.rand(
            len(users), count, dtype=torch.float64, device=self.device, generator=generator(self.device)
        )
        return self.likes.absent(users[:, None], len(self.module.likes), draws)

    def _roughness(self, users: Tensor, vectors: Tensor, items: Tensor, seed: int) -> Tensor | float:
        """λ times the label-smoothness loss of `items` [users, n] for their users; 0 for KGCN."""
        options = self.options
        if not isinstance(options, KGNNLSOptions) or not options.ls_weight or not options.hops:
            return 0.0
        fields = self._fields(items.flatten(), options.ls_hops, seed + 1)
        labels = [
            self.likes.contains(users, level.view(len(users), -1)).view_as(level) for level in fields.nodes
        ]
        clamped = [level < len(self.module.likes) for level in fields.nodes]
        return options.ls_weight * self._smoothness(fields, self.module.relations(vectors), labels, clamped)
