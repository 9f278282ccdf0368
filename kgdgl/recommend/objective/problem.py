"""What training shares between the two architectures of recommender: fields, smoothness and validation."""

import functools
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.nn.label_smoothness import root_labels, smoothness_losses
from kgdgl.ops.labels import item_labels
from kgdgl.ops.like_draws import absent_items
from kgdgl.ops.totals import Term
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.metrics.exam import Exam
from kgdgl.recommend.metrics.measures import validation_exam
from kgdgl.recommend.model.fixed_fields import FixedFields
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.objective.sequences import Sequences
from kgdgl.recommend.objective.word_penalties import word_penalties
from kgdgl.recommend.options import KGNNLSOptions, RecommenderOptions
from kgdgl.sampling.fields import Fields, counts_of, sampled_neighbors
from kgdgl.sampling.seeds import fresh_seed, hop_seeds
from kgdgl.training.objective import Objective


@dataclass(frozen=True, eq=False)
class RecommendationProblem:
    """All on the module's device, but for the `record` and the validation `exam`."""

    likes: UserItems
    index: GraphIndex
    fields: FixedFields
    exam: Exam
    record: Record
    penalties: Tensor | None
    sequences: Sequences | None = None

    @classmethod
    def of(cls, record: Record, options: RecommenderOptions, device: torch.device) -> Self:
        index = record.index(options).to(device)
        fields = FixedFields.drawn(index, len(record.items), options)
        exam, penalties = validation_exam(record, options), word_penalties(record, device)
        return cls(record.likes.to(device), index, fields, exam, record, penalties)


class RecommenderObjective[M: Recommender](Objective):
    module: M

    def __init__(self, module: M, problem: RecommendationProblem, options: RecommenderOptions) -> None:
        self.module, self.problem, self.options = module, problem, options
        self.likes, self.device = problem.likes, problem.index.device
        self._counts, self.ls_weight, self.ls_hops = counts_of(problem.index), 0.0, 0
        if isinstance(options, KGNNLSOptions) and options.hops and problem.index.num_relations:
            self.ls_weight, self.ls_hops = options.ls_weight, options.ls_hops
        self._labels = functools.cache(functools.partial(_labels_and_weights, self.device, self.ls_weight))

    def validate(self) -> dict[str, float]:
        if not len(self.problem.exam.users):
            return {}
        record = self.problem.record
        scorer = ItemScorer.of(self.module, self.problem.fields, record, record.tested_likes)
        figures = self.problem.exam.taken(scorer, self.device).rankings()
        return {"ndcg@100": figures["ndcg@100"], **figures}

    def _fields(self, roots: Tensor, hops: int, seed: int) -> Fields:
        """Freshly sampled trees."""
        index, repeats = self.problem.index, self.options.architecture == "paper"
        neighbors = sampled_neighbors(index, self.options.neighbors, hop_seeds(seed, hops), repeats)
        return Fields.grown(roots, hops, neighbors, self._counts, index.num_relations)

    def _unliked(self, users: Tensor, count: int) -> Tensor:
        """Items drawn evenly from outside each user's training likes, [users, count]; -1 if there is none."""
        likes = self.likes
        return absent_items(users, likes.offsets, likes.items, len(self.module.likes), count, fresh_seed())

    def _roughness(self, users: Tensor, weights: Tensor, items: Tensor, seed: int) -> Term:
        """λ times the mean label-smoothness loss. weights: exp of the users' scores for the relations.

        items: [users, n], a like of each user's and then items that they lack.
        """
        fields = self._fields(items.flatten(), self.ls_hops, seed + 1)
        liked = users, self.likes.offsets, self.likes.items, len(self.module.likes)
        marks = [item_labels(level.view(len(users), -1), *liked).view_as(level) for level in fields.nodes[1:]]
        labels, scales = self._labels(items.shape)
        return smoothness_losses(root_labels(fields, weights, marks), labels), scales


def _labels_and_weights(device: torch.device, total: float, shape: torch.Size) -> tuple[Tensor, Tensor]:
    """For each of [users, n] items, flattened: 1 for a user's first, and an equal share of `total`."""
    labels = (torch.arange(shape[1], device=device) == 0).float().repeat(shape[0])
    return labels, torch.full_like(labels, total / len(labels))
