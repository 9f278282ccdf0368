"""Ranks and best answers among very many candidates, a run of them at a time.

Whole rows of scores would leave room for few queries at once, and each few would read the whole table.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from kgdgl.answers.tiles import tiles
from kgdgl.links.queries import Queries
from kgdgl.links.ranks import Scorer, best_answers, link_ranks
from kgdgl.ops.known import Known
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.top_k import top_k

#: Gives the scorer for some sorted candidates. Where they repeat, only the first column need be right.
#: All runs are asked about the same `Queries` object, so what derives from that alone may be kept.
Scorers = Callable[[Tensor], Scorer]

_MANY, _RUN, _FEW_QUERIES = 1 << 17, 1 << 12, 16  # a run is longer than a tile of queries


def ranks_in_runs(
    scorers: Scorers, queries: Queries, answers: Tensor, known: Known, candidates: Tensor
) -> Tensor:
    """What `link_ranks` gives. Each query's answer must be among those that it knows."""
    if not _takes_runs(queries, candidates):
        return link_ranks(scorers(candidates), queries, answers, known, candidates)
    return torch.cat(
        [
            _ranks(scorers, queries.of(rows), answers[rows].to(candidates.dtype), known.of(rows), candidates)
            for rows in tiles(len(answers), _RUN)
        ]
    )


def best_in_runs(
    scorers: Scorers, queries: Queries, k: int, known: Known | None, candidates: Tensor
) -> Tensor:
    """What `best_answers` gives."""
    if not _takes_runs(queries, candidates) or 16 * k > _RUN:
        return best_answers(scorers(candidates), queries, k, known, candidates)
    parts = tiles(len(queries.subjects), _RUN)
    return torch.cat(
        [_best(scorers, queries.of(rows), k, known and known.of(rows), candidates) for rows in parts]
    )


def _takes_runs(queries: Queries, candidates: Tensor) -> bool:
    return candidates.is_cpu and len(candidates) > _MANY and len(queries.subjects) > _FEW_QUERIES


def _ranks(scorers: Scorers, queries: Queries, answers: Tensor, known: Known, candidates: Tensor) -> Tensor:
    """Every product has one shape, the answers' too, so that equal vectors round alike and tie."""
    ids = _padded(answers.sort().values)
    bars = scorers(ids)(queries).gather(1, torch.searchsorted(ids, answers)[:, None])[:, 0]
    last, ranks = torch.full_like(answers, _RUN - 1), torch.ones(len(answers), dtype=torch.float64)
    for run in candidates.split(_RUN - 1):
        scores = scorers(ids := _padded(run))(queries)
        scores[:, len(run) :], scores[:, -1] = -torch.inf, bars
        ranks += filtered_ranks(scores, last, known, ids) - 1
    return ranks.clamp_(max=len(candidates))  # the padding too counts against a score of NaN


def _padded(ids: Tensor) -> Tensor:
    return torch.cat([ids, ids[-1:].expand(_RUN - len(ids))])


def _best(scorers: Scorers, queries: Queries, k: int, known: Known | None, candidates: Tensor) -> Tensor:
    scores, best = torch.empty(len(queries.subjects), 0), candidates.new_empty(len(queries.subjects), 0)
    for run in candidates.split(_RUN):
        found, columns = top_k(scorers(run)(queries), k, known, run)
        scores, places = top_k(torch.cat([scores, found], dim=1), k)
        best = torch.where(
            places >= 0, torch.cat([best, run[columns]], dim=1).gather(1, places.clamp(min=0)), -1
        )
    return best
