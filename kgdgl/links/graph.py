"""A set of facts, with the indexes that link queries need."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from kgdgl.data.numbering import distinct_rows, keys, sorted_set
from kgdgl.graph.index import GraphIndex
from kgdgl.links.paths.graph import PathGraph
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
        if not any(map(len, more)):
            return self
        sizes = self.num_entities, self.num_relations, self.num_entities
        rows = distinct_rows(list(np.concatenate([self.triples.numpy(), *more]).T), sizes)
        return type(self)(torch.from_numpy(rows), self.num_entities, self.num_relations, self.device)

    def drop_indexes(self) -> None:
        """Free their memory, for as long as none is needed again."""
        for name in vars(self).keys() - {field.name for field in fields(self)}:
            del vars(self)[name]

    @cached_property
    def index(self) -> GraphIndex:
        return GraphIndex.from_triples(self.triples.to(self.device), self.num_entities, self.num_relations)

    @cached_property
    def paths(self) -> PathGraph:
        return PathGraph.of(self.triples.to(self.device), self.num_entities, self.num_relations)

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
            counts, found = between(*(self._backward if direction else self._forward), wanted, wanted + 1)
            ends = counts.cumsum() + sum(map(len, values))
            bounds[:, rows] = (ends - counts)[places], ends[places]
            values.append(found)
        return Known(*(torch.from_numpy(part).to(self.device) for part in (*bounds, np.concatenate(values))))

    def neighbours(self, subjects: Tensor) -> tuple[Tensor, Tensor]:
        """For each distinct neighbour of each of `subjects`: the subject's place, and its own id."""
        lowest = subjects.cpu().numpy().astype(np.int64) * self.num_entities
        counts, pairs = between(self._pairs, self._pairs, lowest, lowest + self.num_entities)
        pairs -= np.repeat(lowest, counts)
        places = torch.repeat_interleave(torch.from_numpy(counts).int())
        return places.to(self.device), torch.from_numpy(pairs).to(self.device, torch.int32)

    def links(self, first: Tensor, second: Tensor) -> Tensor:
        """Whether an edge joins each two entities. The two shapes broadcast."""
        wanted = (first.long() * self.num_entities + second).cpu().numpy()
        return torch.from_numpy(self._pairs.take(self._pairs.searchsorted(wanted), mode="clip") == wanted).to(
            self.device
        )

    @cached_property
    def degrees(self) -> Tensor:
        """Each entity's count of distinct neighbours, but at least 1, as float32."""
        counts = np.diff(self._pairs.searchsorted(np.arange(self.num_entities + 1) * self.num_entities))
        return torch.from_numpy(counts.clip(1)).to(self.device, torch.float32)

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

    @cached_property
    def _pairs(self) -> np.ndarray:
        """The sorted keys, entity · N + neighbour."""
        ends = self.triples.numpy()[:, ::2]
        return sorted_set(keys([ends, ends[:, ::-1]], [self.num_entities] * 2).ravel("K"))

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
        tails = torch.repeat_interleave(offsets.diff())
        return tails.mul_(self.num_relations).add_(pairs[:, 0]).numpy(), pairs[:, 1].numpy()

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


def between(
    ordered: np.ndarray, values: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many of the `ordered` keys are in each range, and the `values` beside those, end to end."""
    starts = ordered.searchsorted(low)
    counts = ordered.searchsorted(high) - starts
    places = np.repeat(starts - counts.cumsum() + counts, counts)
    places += np.arange(len(places))
    return counts, values[places]
