"""Link queries."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor


class Queries(NamedTuple):
    """(subject, relation, ?), each [queries]. A head query asks by the inverse relation, r + R."""

    subjects: Tensor
    relations: Tensor

    def of(self, rows: Tensor | slice) -> "Queries":
        """Some of the queries."""
        return Queries(self.subjects[rows], self.relations[rows])


def both_directions(triples: Tensor, num_relations: int) -> tuple[Queries, Tensor]:
    """The tail queries of `triples` [B, 3] and then their head queries, with the answers [2B]."""
    heads, relations, tails = triples.unbind(1)
    queries = Queries(torch.cat([heads, tails]), torch.cat([relations, relations + num_relations]))
    return queries, torch.cat([tails, heads])


def by_relation(queries: Queries) -> Iterator[tuple[int, Tensor]]:
    """Each relation that is asked, with the places of its queries."""
    for relation in queries.relations.unique().tolist():
        yield relation, (queries.relations == relation).nonzero()[:, 0]
