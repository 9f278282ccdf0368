"""Scores from a trained path model."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.paths.model import PathModel
from kgdgl.links.queries import Queries
from kgdgl.ops.path_counts import hiding
from kgdgl.ops.path_reference import PathWeights
from kgdgl.ops.paths import path_values

_QUERIES = 512  # at a time, as each has some kilobytes of weights


@dataclass(frozen=True)
class PathScorer:
    """A score depends on its query and its candidate alone. Threads may share a scorer. Ids are trusted."""

    model: PathModel
    graph: PathGraph
    chunkable = False  # each chunk of candidates would spread the query anew

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        """Each query's scores for the same `candidates` [C], as float32 [queries, C]."""
        size = 2 * self.graph.num_relations
        keys, places = (queries.subjects.long() * size + queries.relations).unique(return_inverse=True)
        if len(keys) == len(places):
            return self.scores_of(queries, candidates.int().expand(len(keys), -1))
        return self.scores(Queries(keys // size, keys % size), candidates).index_select(0, places)

    def scores_of(self, queries: Queries, answers: Tensor) -> Tensor:
        """Each query's scores for its own `answers` [queries, m]. An answer of -1 is padding, and gets 0."""
        starts = range(0, max(1, len(answers)), _QUERIES)
        parts = [self._scores(queries.of(rows := slice(at, at + _QUERIES)), answers[rows]) for at in starts]
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    @torch.no_grad()
    def weights(self, queries: Queries) -> PathWeights:
        """What the kernels need for these queries."""
        nobody = torch.full_like(queries.subjects, -1)
        asked, counts = hiding(self.graph.asked(queries), nobody, nobody >= 0, 2 * self.graph.num_relations)
        return self.model(asked.relations, counts)

    def _scores(self, queries: Queries, answers: Tensor) -> Tensor:
        candidates = answers if answers.stride(0) else answers[:1]
        return path_values(
            self.graph.asked(queries), candidates.int(), self.weights(queries), self.model.limits
        )
