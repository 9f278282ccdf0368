"""Hiding the fact that a query is to find, and counting the edges that its subject has left."""

import torch
from torch import Tensor

from kgdgl.ops.adjacency import Adjacency, PathQueries, edges_of
from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator


def hiding(
    queries: PathQueries, answers: Tensor, whole_pairs: Tensor, num_relations: int
) -> tuple[PathQueries, Tensor]:
    """The queries without their facts, and each subject's remaining edges by relation, [queries, 2R].

    Where `whole_pairs` is true, every edge between the subject and the answer is hidden. An answer of -1
    hides nothing. `num_relations` is 2R. Ids are trusted.
    """
    graph, subjects, relations = queries[:3]
    others = answers.int().contiguous()
    counts, hidden = _path_counts(subjects, relations, others, whole_pairs.byte(), list(graph), num_relations)
    return PathQueries(graph, subjects, relations, others, hidden), counts


def _empty(
    subjects: Tensor, relations: Tensor, others: Tensor, whole: Tensor, graph: list[Tensor], size: int
) -> tuple[Tensor, Tensor]:
    require(subjects.dim() == 1 and subjects.shape == relations.shape == others.shape == whole.shape)
    return whole.new_zeros(len(whole), size, dtype=torch.float32), whole.new_zeros(len(whole), size)


@operator(fake=_empty)
def _path_counts(
    subjects: Tensor, relations: Tensor, others: Tensor, whole: Tensor, graph: list[Tensor], size: int
) -> tuple[Tensor, Tensor]:
    counts, hidden = _empty(subjects, relations, others, whole, graph, size)
    queries = PathQueries(Adjacency(*graph), subjects, relations, others)
    if kernel := kernel_for("path_counts", subjects):
        kernel(*queries.arguments(size), whole.contiguous(), counts, hidden)
        return counts, hidden
    query, kinds, neighbors = edges_of(queries.graph, subjects)
    loops = (others == subjects)[query] & (kinds == (relations[query] + size // 2) % size)
    lost = (neighbors == others[query]) & ((kinds == relations[query]) | loops | whole[query].bool())
    hidden[query[lost], kinds[lost]] = 1
    return counts.index_put_((query, kinds), (~lost).float(), accumulate=True), hidden
