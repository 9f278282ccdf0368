"""Hiding the fact that a query is to find, and counting the edges that its subject has left."""

import torch
from torch import Tensor

from kgdgl.ops.adjacency import PathQueries, edges_of
from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator


def hiding(
    queries: PathQueries,
    answers: Tensor,
    whole_pairs: Tensor,
    num_relations: int,
    mirrors: Tensor | None = None,
) -> tuple[PathQueries, Tensor]:
    """The queries without their facts, and each subject's remaining edges by relation, [queries, 2R].

    The edge subject -mirror-> answer is hidden too, and where `whole_pairs` is true, every edge between the
    two. An answer or a mirror of -1 hides nothing. `num_relations` is 2R. Ids are trusted.
    """
    others, mirrors = (
        ids.int().contiguous() for ids in (answers, queries.relations if mirrors is None else mirrors)
    )
    asked = [*queries.graph, queries.subjects, queries.relations, others]
    counts, hidden = _path_counts(whole_pairs.byte().contiguous(), mirrors, asked, num_relations)
    return queries._replace(others=others, hidden=hidden), counts


def _empty(whole: Tensor, mirrors: Tensor, asked: list[Tensor], size: int) -> tuple[Tensor, Tensor]:
    require(all(part.shape == (len(whole),) for part in (whole, mirrors, *asked[4:])))
    return whole.new_zeros(len(whole), size, dtype=torch.float32), whole.new_zeros(len(whole), size)


@operator(fake=_empty)
def _path_counts(whole: Tensor, mirrors: Tensor, asked: list[Tensor], size: int) -> tuple[Tensor, Tensor]:
    (counts, hidden), queries = _empty(whole, mirrors, asked, size), PathQueries.of(asked)
    if kernel := kernel_for("path_counts", mirrors):
        kernel(*queries.arguments(size), whole, mirrors, counts, hidden)
        return counts, hidden
    query, kinds, neighbors = edges_of(queries.graph, queries.subjects)
    turned = torch.where(neighbors == queries.subjects[query], (kinds + size // 2) % size, kinds)
    named = torch.stack([kinds, turned])[:, None] == torch.stack([queries.relations, mirrors])[:, query]
    lost = (neighbors == asked[-1][query]) & (named.flatten(0, 1).any(0) | whole[query].bool())
    hidden[query[lost], kinds[lost]] = 1
    return counts.index_put_((query, kinds), (~lost).float(), accumulate=True), hidden
