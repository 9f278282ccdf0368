"""A set of facts, with the indexes that link queries need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.links.queries import Queries
from kgdgl.ops.grouping import Rows, grouped
from kgdgl.ops.known import Known

_CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class LinkGraph:
    """triples: int32 [E, 3] on the CPU, sorted and distinct. Results go to `device`.

    Each index is built when it is first needed, so a query for tails never pays for that of heads.
    """

    triples: Tensor
    num_entities: int
    num_relations: int
    device: torch.device = _CPU

    def joined(self, *more: np.ndarray) -> Self:
        """The graph with these facts too."""
        from kgdgl.data.numbering import distinct_rows

        if not any(map(len, more)):
            return self
        sizes = self.num_entities, self.num_relations, self.num_entities
        rows = distinct_rows(list(np.concatenate([self.triples.numpy(), *more]).T), sizes)
        return type(self)(torch.from_numpy(rows), self.num_entities, self.num_relations, self.device)

    @cached_property
    def index(self) -> GraphIndex:
        return GraphIndex.from_triples(self.triples.to(self.device), self.num_entities, self.num_relations)

    def answers(self, queries: Queries) -> Known:
        """The answers that these facts give to each query."""
        subjects, relations = (part.cpu().numpy().astype(np.int64) for part in queries)
        inverse, forward = np.divmod(relations, self.num_relations)
        bounds, values = np.zeros((2, len(subjects)), np.int64), [np.empty(0, np.int32)]
        for direction in np.unique(inverse).tolist():
            rows = inverse == direction
            wanted, places = np.unique(
                subjects[rows] * self.num_relations + forward[rows], return_inverse=True
            )
            counts, found = self._between(direction, wanted, wanted + 1)
            ends = counts.cumsum() + sum(map(len, values))
            bounds[:, rows] = (ends - counts)[places], ends[places]
            values.append(found)
        return Known(*(torch.from_numpy(part).to(self.device) for part in (*bounds, np.concatenate(values))))

    def neighbours(self, subjects: Tensor) -> tuple[Tensor, Tensor]:
        """For each edge at one of `subjects`, in either direction: that one's place, and the other end."""
        lowest = subjects.cpu().numpy().astype(np.int64) * self.num_relations
        sides = [self._between(direction, lowest, lowest + self.num_relations) for direction in (0, 1)]
        places = np.concatenate([np.repeat(np.arange(len(lowest)), counts) for counts, _ in sides])
        others = np.concatenate([found for _, found in sides])
        return torch.from_numpy(places).to(self.device), torch.from_numpy(others).to(self.device)

    def edges(self, relation: int) -> tuple[Tensor, Tensor]:
        """The subjects and the answers of a relation, or of an inverse."""
        inverse, forward = divmod(relation, self.num_relations)
        start, end = self._by_relation.offsets[forward : forward + 2].tolist()
        pairs = self._by_relation.pairs[start:end].to(self.device)
        return pairs[:, inverse], pairs[:, 1 - inverse]

    def frequency(self, relation: int) -> Tensor:
        """How often each entity answers a relation, float32 [N]."""
        answers = self.edges(relation)[1]
        counts = torch.zeros(self.num_entities, device=self.device)
        return counts.index_add_(0, answers, counts.new_ones(len(answers)))

    def _between(self, direction: int, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many answers have a key in each range, and those answers end to end."""
        keys, answers = self._backward if direction else self._forward
        starts = keys.searchsorted(low)
        counts = keys.searchsorted(high) - starts
        return counts, answers[np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())]

    @cached_property
    def _forward(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted keys, subject · R + relation, and the answer beside each."""
        heads, kinds, tails = self.triples.unbind(1)
        return heads.long().mul_(self.num_relations).add_(kinds).numpy(), tails.numpy()

    @cached_property
    def _backward(self) -> tuple[np.ndarray, np.ndarray]:
        offsets, pairs, _ = self._by_relation
        kinds = torch.repeat_interleave(offsets.diff().int())
        offsets, pairs, _ = grouped(pairs[:, 1], kinds, pairs[:, 0], self.num_entities)
        keys = torch.repeat_interleave(offsets.diff()).mul_(self.num_relations).add_(pairs[:, 0])
        return keys.numpy(), pairs[:, 1].numpy()

    @cached_property
    def _by_relation(self) -> Rows:
        heads, kinds, tails = self.triples.unbind(1)
        return grouped(kinds, heads, tails, self.num_relations)


def known_answers(facts: Tensor, queries: Queries, num_entities: int, num_relations: int) -> Known:
    """The answers among any `facts` [E, 3], on the device of `queries`. It indexes no other fact."""
    asked, table = np.zeros(num_entities, bool), facts.cpu().numpy()
    asked[queries.subjects.cpu().numpy()] = True
    empty = LinkGraph(facts[:0].cpu().int(), num_entities, num_relations, queries.subjects.device)
    return empty.joined(table[asked.take(table[:, 0]) | asked.take(table[:, 2])]).answers(queries)
