"""Scores from a trained path model."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.paths.model import PathModel
from kgdgl.links.paths.shortlists import Shortlists
from kgdgl.links.queries import Queries
from kgdgl.links.scorer import columns_of
from kgdgl.ops.paths import path_values

_QUERIES = 512  # at a time, as each has some kilobytes of weights


@dataclass(frozen=True)
class PathScorer:
    """A score depends on its query and its candidate alone. Threads may share a scorer. Ids are trusted.

    With `shortlists`, a candidate that is not on its query's scores minus infinity.
    """

    model: PathModel
    graph: PathGraph
    shortlists: Shortlists | None = None
    chunkable = False  # each chunk of candidates would spread the query anew

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        """Each query's scores for the same `candidates` [C], as float32 [queries, C]."""
        if self.shortlists:
            listed, columns, scores = self.shortlisted(queries, candidates)
            every = scores.new_full((len(scores), len(candidates)), -torch.inf)
            return every.scatter_reduce_(1, columns, scores.masked_fill(listed < 0, -torch.inf), "amax")
        size = 2 * self.graph.num_relations
        keys, places = (queries.subjects.long() * size + queries.relations).unique(return_inverse=True)
        if len(keys) == len(places):
            return self.scores_of(queries, candidates.int().expand(len(keys), -1))
        return self.scores(Queries(keys // size, keys % size), candidates).index_select(0, places)

    def shortlisted(self, queries: Queries, candidates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The `candidates` on each query's shortlist, padded with -1, with their columns and their scores."""
        assert self.shortlists
        listed = self.shortlists.of(queries)
        columns, present = columns_of(listed, candidates)
        listed = listed.masked_fill_(~present, -1)
        return listed, columns, self._spread(queries, listed, None)

    def scores_of(self, queries: Queries, answers: Tensor, hidden: Tensor | None = None) -> Tensor:
        """Each query's scores for its own `answers` [queries, m]. An answer of -1 is padding, and gets 0.

        hidden: [queries], an answer whose fact the query does not see. No shortlist applies then.
        """
        if self.shortlists is None or hidden is not None:
            return self._spread(queries, answers, hidden)
        unlisted = ~self.shortlists.hold(queries, answers) & (answers >= 0)
        return self._spread(queries, answers.masked_fill(unlisted, -1), None).masked_fill_(
            unlisted, -torch.inf
        )

    @torch.no_grad()
    def _spread(self, queries: Queries, answers: Tensor, hidden: Tensor | None) -> Tensor:
        parts = []
        for first in range(0, max(1, len(answers)), _QUERIES):
            some, theirs = queries.of(rows := slice(first, first + _QUERIES)), answers[rows]
            unseen = torch.full_like(some.subjects, -1) if hidden is None else hidden[rows]
            asked, weights = self.model.asking(self.graph, some, unseen)
            asked = self.graph.asked(some) if hidden is None else asked  # which is quicker
            candidates = theirs if theirs.stride(0) else theirs[:1]
            parts.append(path_values(asked, candidates.int(), weights, self.model.limits))
        return parts[0] if len(parts) == 1 else torch.cat(parts)
