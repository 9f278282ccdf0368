"""The baseline for links: an entity's score is how often it answers the relation in training."""

import functools

import torch
from torch import Tensor

from kgdgl.links.queries import Queries
from kgdgl.links.ranks import Scorer
from kgdgl.ops.grouping import grouped


class RelationFrequency:
    """Counts are made for one relation at a time, so queries sorted by relation are the quickest."""

    name = "relation frequency"

    def __init__(self, train: Tensor, num_entities: int, num_relations: int) -> None:
        self._facts = grouped(train[:, 1], train[:, 2], train[:, 0], num_relations)
        self._row, self._num_relations = torch.empty(num_entities, device=train.device), num_relations
        self._counts = functools.lru_cache(maxsize=1)(self._count)

    def scorer(self, candidates: Tensor) -> Scorer:
        def score(queries: Queries) -> Tensor:
            rows = self._row.new_empty(len(queries.relations), len(candidates))
            for relation in queries.relations.unique().tolist():
                counts, asking = self._counts(relation), (queries.relations == relation).nonzero()[:, 0]
                row = counts if len(candidates) == len(counts) else counts[candidates]
                rows.index_copy_(0, asking, row.expand(len(asking), -1))
            return rows

        return score

    def scores(self, queries: Queries, answers: Tensor) -> Tensor:
        """The scores of each query's own `answers` [queries, m]."""
        scores = torch.empty(answers.shape, device=answers.device)
        for relation in queries.relations.unique().tolist():
            rows = queries.relations == relation
            scores[rows] = self._counts(relation)[answers[rows]]
        return scores

    def _count(self, relation: int) -> Tensor:
        inverse, forward = divmod(relation, self._num_relations)
        start, end = self._facts.offsets[forward : forward + 2].tolist()
        answers = self._facts.pairs[start:end, inverse]
        return self._row.zero_().index_add_(0, answers, self._row.new_ones(len(answers)))
