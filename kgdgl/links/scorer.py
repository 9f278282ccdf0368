"""What every link model is to the code that ranks, measures and predicts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, cast

import torch
from torch import Tensor

from kgdgl.links.queries import Queries

#: Some queries' `scores`, as a function of the candidates.
type ByChunk = Callable[[Tensor], Tensor]


class Scorer(Protocol):
    """A model on one graph, whose entities need have no weights of their own. Higher scores are better."""

    @property
    def chunkable(self) -> bool:
        """Whether it is a `ChunkScorer`."""
        ...

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        """A new float32 [queries, candidates]. The candidates are sorted int32.

        The score of a fact of the graph itself need not be right: `scores_of` has that.
        Candidates repeat only if the last one does, and then only the first column of each counts.
        """
        ...

    def scores_of(self, queries: Queries, answers: Tensor) -> Tensor:
        """The scores of each query's own `answers` [queries, m], which are the same in any batch."""
        ...


class ChunkScorer(Scorer, Protocol):
    def by_chunk(self, queries: Queries, candidates: Tensor) -> ByChunk:
        """Scores any part of `candidates`, and all the parts cost no more than scoring them at once."""
        ...


def picked(values: Tensor, candidates: Tensor) -> Tensor:
    """values[candidates], with no copy where the candidates are a range, as all or those of one type are."""
    first, (*before, last) = int(candidates[0]), candidates[-2:].tolist()
    is_range = last - first + 1 == len(candidates) and before != [last]
    return values[first : last + 1] if is_range else values.index_select(0, candidates)


def columns_of(ids: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
    """Where each id stands among the sorted candidates, and whether it is there at all."""
    columns = torch.searchsorted(candidates, ids.to(candidates.dtype).contiguous()).clamp_(
        max=len(candidates) - 1
    )
    return columns, candidates[columns] == ids


@dataclass
class LoopPenalty:
    """Adds `penalties` [2R] to the score of a query's subject as its own answer."""

    scorer: Scorer
    penalties: Tensor

    @property
    def chunkable(self) -> bool:
        return self.scorer.chunkable

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self._penalised(self.scorer.scores(queries, candidates), queries, candidates)

    def by_chunk(self, queries: Queries, candidates: Tensor) -> ByChunk:
        scores = cast(ChunkScorer, self.scorer).by_chunk(queries, candidates)
        return lambda chunk: self._penalised(scores(chunk), queries, chunk)

    def scores_of(self, queries: Queries, answers: Tensor) -> Tensor:
        loops = answers == queries.subjects[:, None]
        return self.scorer.scores_of(queries, answers) + self.penalties[queries.relations, None] * loops

    def _penalised(self, scores: Tensor, queries: Queries, candidates: Tensor) -> Tensor:
        columns, present = columns_of(queries.subjects, candidates)
        return scores.scatter_add_(
            1, columns[:, None], (self.penalties[queries.relations] * present)[:, None]
        )
