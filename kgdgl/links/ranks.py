"""Filtered ranks of link queries, and the figures made from them."""

from collections.abc import Callable

import torch
from torch import Tensor

from kgdgl.answers.tiles import FEWEST_ROWS, tiles
from kgdgl.links.queries import Queries
from kgdgl.ops.known import Known
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.top_k import top_k

#: Gives some queries' scores for all the candidates, [queries, candidates].
Scorer = Callable[[Queries], Tensor]

HITS = (1, 3, 10)


def link_ranks(
    score: Scorer,
    queries: Queries,
    answers: Tensor,
    known: Known,
    candidates: Tensor,
    fewest: int = FEWEST_ROWS,
) -> Tensor:
    """Each answer's filtered rank among `candidates`, which are sorted and include the answers.

    At least `fewest` queries are scored at once.
    """
    columns, ids = torch.searchsorted(candidates, answers.to(candidates.dtype)), _unless_all(candidates)
    # Small results kept between large tiles would stop malloc from using the tiles' memory again.
    ranks = torch.empty(len(answers), dtype=torch.float64, device=answers.device)
    for rows in tiles(len(answers), len(candidates), fewest):
        ranks[rows] = filtered_ranks(score(queries.of(rows)), columns[rows], known.of(rows), ids)
    return ranks


def best_answers(score: Scorer, queries: Queries, k: int, known: Known | None, candidates: Tensor) -> Tensor:
    """Each query's best `k` of the sorted `candidates`, [queries, k], padded with -1."""
    ids = _unless_all(candidates)
    parts = tiles(len(queries.subjects), len(candidates))
    columns = torch.cat(
        [top_k(score(queries.of(rows)), k, known and known.of(rows), ids)[1] for rows in parts]
    )
    return torch.where(columns >= 0, candidates[columns], -1)


def ranks_among(positives: Tensor, negatives: Tensor) -> Tensor:
    """The rank of each of `positives` [queries] among its own `negatives` [queries, m]."""
    scores = torch.cat([positives[:, None], negatives], dim=1)
    return filtered_ranks(scores, torch.zeros_like(positives, dtype=torch.int32))


def rank_metrics(ranks: Tensor, misses: int = 0, worst: int = 0) -> dict[str, float]:
    """MRR, mean rank and hits. `misses` queries could not be asked: they earn nothing, at rank `worst`."""
    count = len(ranks) + misses
    return {
        "mrr": float(ranks.reciprocal().sum()) / count,
        "mr": (float(ranks.sum()) + misses * worst) / count,
        **{f"hits@{k}": int((ranks <= k).sum()) / count for k in HITS},
    }


def _unless_all(candidates: Tensor) -> Tensor | None:
    """None where column c holds id c, which spares the kernels a search."""
    return None if int(candidates[-1]) == len(candidates) - 1 else candidates
