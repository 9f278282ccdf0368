"""Ranks and best answers among very many candidates, a chunk of them at a time.

Whole rows of scores would leave room for few queries at once, and each few would read the whole table.
"""

from typing import cast

import torch
from torch import Tensor

from kgdgl.links.queries import Queries
from kgdgl.links.scorer import ChunkScorer, Scorer
from kgdgl.ops.known import Known
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.top_k import top_k

CHUNK = 1 << 12  # longer than a tile of queries
TILE_WIDTH = 1 << 15  # what a tile is sized for: each of its queries may hold a shortlist
_MANY, _FEW_QUERIES = 1 << 17, 16


def takes_chunks(scorer: Scorer, queries: Queries, candidates: Tensor, k: int = 1) -> bool:
    many = len(candidates) > _MANY and len(queries.subjects) > _FEW_QUERIES
    return many and scorer.chunkable and candidates.is_cpu and 16 * k <= CHUNK


def ranks_by_chunk(
    scorer: Scorer, queries: Queries, answers: Tensor, known: Known, candidates: Tensor
) -> Tensor:
    """Every product has one shape, the answers' too, so that equal vectors round alike and tie."""
    scores_of, ids = cast(ChunkScorer, scorer).by_chunk(queries, candidates), _padded(answers.sort().values)
    bars = scores_of(ids).gather(1, torch.searchsorted(ids, answers)[:, None])[:, 0]
    last, ranks = torch.full_like(answers, CHUNK - 1), torch.ones(len(answers), dtype=torch.float64)
    for chunk in candidates.split(CHUNK - 1):
        scores = scores_of(ids := _padded(chunk))
        scores[:, len(chunk) :], scores[:, -1] = -torch.inf, bars
        ranks += filtered_ranks(scores, last, known, ids) - 1
    return ranks.clamp_(max=len(candidates))  # the padding too counts against a score of NaN


def best_by_chunk(
    scorer: Scorer, queries: Queries, k: int, known: Known | None, candidates: Tensor
) -> Tensor:
    scores, best = torch.empty(len(queries.subjects), 0), candidates.new_empty(len(queries.subjects), 0)
    scores_of = cast(ChunkScorer, scorer).by_chunk(queries, candidates)
    for chunk in candidates.split(CHUNK):
        found, columns = top_k(scores_of(chunk), k, known, chunk)
        scores, places = top_k(torch.cat([scores, found], dim=1), k)
        chosen = torch.cat([best, chunk[columns]], dim=1).gather(1, places.clamp(min=0))
        best = torch.where(places >= 0, chosen, -1)
    return best


def _padded(ids: Tensor) -> Tensor:
    return torch.cat([ids, ids[-1:].expand(CHUNK - len(ids))])
