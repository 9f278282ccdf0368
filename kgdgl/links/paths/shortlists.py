"""The candidates that the paths score on a large graph, so that a query's cost does not grow with it."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from kgdgl.links.graph import LinkGraph
from kgdgl.links.queries import Queries
from kgdgl.ops.path_rivals import Answers, Draws, path_rivals

_ALL, _FEWEST_LIKELY = 1 << 16, 1 << 13  # entities that are all listed; the least to which that falls
_SETS_OF_WALKS, _STEPS_IN_A_SET = 16, 192


def likely_count(num_entities: int) -> int:
    """How many entities are on the shortlist of every query of a relation."""
    return min(num_entities, max(_FEWEST_LIKELY, _ALL * _ALL // num_entities))


def query_cost(num_entities: int) -> float:
    """In path scores of ordinary entities. The likely ones are hubs, and the tables score the rest."""
    return min(num_entities, 4 * likely_count(num_entities) + num_entities / 40)


class Shortlists:
    """A query's shortlist depends on the query and the graph alone, and holds two kinds of entity.

    Those that answer its relation most often, and then those of the highest degree; and those that random
    walks from its subject meet, with their own answers to the relation. Training draws its rivals so too.
    A wide `frontier` makes room for as many of the relation's answers.
    """

    def __init__(self, facts: LinkGraph, steps: int, frontier: int) -> None:
        self._facts, self._graph, self._size = facts, facts.paths, likely_count(facts.num_entities)
        self._most_answers = max(self._size, frontier)
        self._draws = Draws(_STEPS_IN_A_SET // steps, steps, 0, 1)
        self._degrees = facts.paths.adjacency.offsets.diff()
        self._hubs = self._degrees.argsort(descending=True, stable=True)[: self._size].int()
        self._likely: Callable[[int], Tensor] = functools.lru_cache(maxsize=256)(self._likeliest)

    def of(self, queries: Queries) -> Tensor:
        """Each query's sorted shortlist, as int32 [queries, longest], padded with -1."""
        lists = [self._list(queries.of(slice(row, row + 1))) for row in range(len(queries.subjects))]
        if not lists:
            return self._hubs.new_empty(0, 1)
        return torch.nn.utils.rnn.pad_sequence(lists, batch_first=True, padding_value=-1)

    def hold(self, queries: Queries, answers: Tensor) -> Tensor:
        """Whether each of `answers` [queries, m] is on its query's shortlist."""
        held = torch.empty_like(answers, dtype=torch.bool)
        for row, theirs in enumerate(answers):
            query = queries.of(slice(row, row + 1))
            held[row] = torch.isin(theirs, self._likely(int(query.relations)))
            if not held[row].all():
                held[row] |= torch.isin(theirs, self._near(query))
        return held

    def _list(self, query: Queries) -> Tensor:
        return torch.cat([self._likely(int(query.relations)), self._near(query)]).unique()

    def _likeliest(self, relation: int) -> Tensor:
        answers, counts = self._facts.edges(relation)[1].unique(return_counts=True)
        order = (counts << 32 | self._degrees[answers]).argsort(descending=True, stable=True)
        answers = answers[order[: self._most_answers]]
        hubs = self._hubs[~torch.isin(self._hubs, answers)]
        return torch.cat([answers, hubs[: max(0, self._size - len(answers))]])

    def _near(self, query: Queries) -> Tensor:
        """The kernel's draws depend on a query's place in its batch, so each query is a batch of its own."""
        asked = self._graph.asked(Queries(*(part.expand(_SETS_OF_WALKS) for part in query)))
        size = 2 * self._graph.num_relations
        hidden = asked.subjects.new_zeros(_SETS_OF_WALKS, size, dtype=torch.uint8)
        asked = asked._replace(others=asked.subjects, hidden=hidden)
        none = Answers(asked.subjects.new_zeros(size + 1, dtype=torch.int64), asked.subjects)
        met = path_rivals(asked, none, self._draws, seed=0)[0][:, : self._draws.walked]
        return met[met >= 0]
