"""What a link predictor is measured beside. Neither baseline is trained."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from kgdgl.links.graph import LinkGraph
from kgdgl.links.queries import Queries, by_relation
from kgdgl.links.scorer import picked


class RelationFrequency:
    """An entity's score is how often it answers the relation. Queries sorted by relation are the quickest."""

    name = "relation frequency"
    chunkable = False
    most_queries = 1 << 62

    def __init__(self, graph: LinkGraph) -> None:
        self._counts: Callable[[int], Tensor] = functools.lru_cache(maxsize=1)(graph.frequency)

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        scores = torch.empty(len(queries.relations), len(candidates), device=candidates.device)
        for relation, rows in by_relation(queries):
            scores.index_copy_(0, rows, picked(self._counts(relation), candidates).expand(len(rows), -1))
        return scores

    def scores_of(self, queries: Queries, answers: Tensor) -> Tensor:
        scores = torch.empty(answers.shape, device=answers.device)
        for relation, rows in by_relation(queries):
            scores[rows] = self._counts(relation)[answers[rows]]
        return scores
