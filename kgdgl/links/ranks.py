"""Filtered ranks of link queries, and the figures made from them."""

import torch
from torch import Tensor

from kgdgl.answers.tiles import tiles
from kgdgl.links import chunks
from kgdgl.links.queries import Queries
from kgdgl.links.scorer import Scorer, columns_of
from kgdgl.ops.known import Known
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.top_k import top_k

HITS = (1, 3, 10)


def link_ranks(
    scorer: Scorer,
    queries: Queries,
    answers: Tensor,
    known: Known,
    candidates: Tensor,
    are_facts: bool = False,
) -> Tensor:
    """Each answer's filtered rank among the sorted `candidates`. It is one of them, and is `known`.

    are_facts: whether any answer is a fact of the scorer's own graph.
    """
    answers, chunked = (
        answers.to(candidates.dtype).contiguous(),
        chunks.takes_chunks(scorer, queries, candidates) and not are_facts,
    )
    columns, ids = torch.searchsorted(candidates, answers), unless_all(candidates)
    # Small results kept between large tiles would stop malloc from using the tiles' memory again.
    ranks = torch.empty(len(answers), dtype=torch.float64, device=answers.device)
    order = (queries.relations.long() << 32 | queries.subjects).argsort()  # paths score a tile's repeats once
    for tile in tiles(len(answers), chunks.TILE_WIDTH if chunked else len(candidates), candidates.device):
        asked, skipped = queries.of(rows := order[tile]), known.of(rows)
        if chunked:
            ranks[rows] = chunks.ranks_by_chunk(scorer, asked, answers[rows], skipped, candidates)
        elif len(answers):
            scores = scorer.scores(asked, candidates)
            if are_facts:
                scores.scatter_(1, columns[rows, None], scorer.scores_of(asked, answers[rows, None]))
            ranks[rows] = filtered_ranks(scores, columns[rows], skipped, ids)
            del scores  # or two tiles would be held at once
    return ranks


def best_answers(scorer: Scorer, queries: Queries, k: int, known: Known | None, candidates: Tensor) -> Tensor:
    """Each query's best `k` of the sorted `candidates`, [queries, k], padded with -1."""
    chunked, best = chunks.takes_chunks(scorer, queries, candidates, k), []
    ids = unless_all(candidates)
    for rows in tiles(
        len(queries.subjects), chunks.TILE_WIDTH if chunked else len(candidates), candidates.device
    ):
        asked, skipped = queries.of(rows), known and known.of(rows)
        if chunked:
            best.append(chunks.best_by_chunk(scorer, asked, k, skipped, candidates))
        else:
            columns = top_k(scorer.scores(asked, candidates), k, skipped, ids)[1]
            best.append(torch.where(columns >= 0, candidates[columns], -1))
    return torch.cat(best)


def best_known(
    scorer: Scorer, queries: Queries, k: int, known: Known, candidates: Tensor
) -> tuple[Tensor, Tensor]:
    """Each query's best `k` of the candidates that it knows, and their scores: [queries, k], padded."""
    rows, answers = known.listed()
    allowed = columns_of(answers, candidates)[1]
    rows, answers = rows[allowed], answers[allowed]
    scores, order = scorer.scores_of(queries.of(rows), answers[:, None])[:, 0].sort(
        descending=True, stable=True
    )
    rows, places = rows[order].sort(stable=True)
    columns = (torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)).clamp(max=k)
    best, found = (
        answers.new_full((len(known.starts), k + 1), -1),
        scores.new_full((len(known.starts), k + 1), -torch.inf),
    )
    best[rows, columns], found[rows, columns] = answers[order[places]], scores[places]
    return best[:, :k], found[:, :k]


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


def unless_all(candidates: Tensor) -> Tensor | None:
    """None where column c holds id c, which spares the kernels a search."""
    return None if int(candidates[-1]) == len(candidates) - 1 else candidates
