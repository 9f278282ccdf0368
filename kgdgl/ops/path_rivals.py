"""The candidates that a training query's answer competes with; csrc/core/rivals.h has the rule."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.adjacency import Adjacency, PathQueries, edges_of
from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.draws import random_bits, streams
from kgdgl.ops.grouping import grouped
from kgdgl.ops.registration import operator


class Draws(NamedTuple):
    """How a query's rivals are drawn."""

    walks: int  # from the subject, each of which gives two rivals a step
    steps: int
    frequent: int  # answers of the relation
    uniform: int  # any entities

    @property
    def walked(self) -> int:
        return 1 + 2 * self.walks * self.steps


class Answers(NamedTuple):
    """Where the edges of relation r lead: `ids[offsets[r]:offsets[r + 1]]`."""

    offsets: Tensor  # int64 [2R + 1]
    ids: Tensor  # int32

    @classmethod
    def of(cls, graph: Adjacency, num_relations: int) -> "Answers":
        neighbors, relations = graph.pairs.unbind(1)
        offsets, pairs, _ = grouped(relations, neighbors, neighbors, num_relations)
        return cls(offsets, pairs[:, 0].contiguous())


def path_rivals(queries: PathQueries, answers: Answers, draws: Draws, seed: int) -> tuple[Tensor, Tensor]:
    """Each query's `other` and then its rivals, as int32, and the sampling corrections to their scores.

    Both are [queries, columns]. Repeats and the query's known answers are -1.
    """
    assert queries.others is not None and queries.hidden is not None
    return _path_rivals(*answers, queries.tensors(), list(draws), seed)


def _empty(
    offsets: Tensor, ids: Tensor, asked: list[Tensor], sizes: list[int], seed: int
) -> tuple[Tensor, Tensor]:
    draws, size = Draws(*sizes), asked[-1].shape[0]
    require(asked[-1].shape[1] + 1 == offsets.shape[0] and min(sizes) >= 0 and draws.uniform > 0)
    shape = size, draws.walked + draws.frequent + draws.uniform
    return ids.new_empty(shape), ids.new_empty(shape, dtype=torch.float32)


@operator(fake=_empty)
def _path_rivals(
    offsets: Tensor, ids: Tensor, asked: list[Tensor], sizes: list[int], seed: int
) -> tuple[Tensor, Tensor]:
    out, queries = _empty(offsets, ids, asked, sizes, seed), PathQueries.of(asked)
    kernel = kernel_for("path_rivals", ids)
    if kernel is None:
        return _Reference(queries, Answers(offsets, ids), Draws(*sizes), seed).rivals()
    kernel(*queries.arguments(len(offsets) - 1), offsets, ids, *sizes, seed, *out)
    return out


class _Reference:
    """Tensors are [queries, columns], or some of the columns."""

    def __init__(self, queries: PathQueries, answers: Answers, draws: Draws, seed: int) -> None:
        assert queries.others is not None
        self.queries, self.answers, self.draws, self.size = queries, answers, draws, len(answers.offsets) - 1
        self.subjects, self.relations, self.others = (
            part.long()[:, None] for part in (*queries[1:3], queries.others)
        )
        self.numbers = self._range(len(queries.subjects))[:, None]
        self.streams = streams(seed, self.numbers)
        owners, kinds, _ = edges_of(queries.graph, self._range(queries.graph.num_nodes))
        self.keys = owners * self.size + kinds

    def rivals(self) -> tuple[Tensor, Tensor]:
        walked, ids = self.draws.walked, torch.cat([self.others, *self._walks(), *self._others()], dim=1)
        repeated = (ids[:, :, None] == ids[:, None]).tril(-1).any(2)
        query, kinds, neighbors = edges_of(self.queries.graph, self.queries.subjects)
        nodes = self.queries.graph.num_nodes + 1
        known = torch.isin(
            self.numbers * nodes + ids, (query * nodes + neighbors)[kinds == self.relations[query, 0]]
        )
        kept = torch.cat([self.others, ids.masked_fill(repeated | known, -1)[:, 1:]], dim=1)
        stands_for_others = (self._range(kept.shape[1]) >= walked) & (kept >= 0)
        stands_for_others[:, 0] = (ids[:, 1:walked] != self.others).all(1)
        return kept.int(), torch.where(stands_for_others, self._corrections(kept), 0)

    def _walks(self) -> list[Tensor]:
        offsets, walks, found = self.queries.graph.offsets.long(), self.draws.walks, []
        last = nodes = self.subjects.expand(-1, walks)
        for step in range(self.draws.steps):
            draw = 2 + 4 * (step * walks + self._range(walks))
            first, second = (
                self._follow(nodes, offsets[nodes], offsets[nodes + 1], draw + n) for n in (0, 1)
            )
            last, nodes = nodes, torch.where((first < 0) | (first == last), second, first)
            borrowed = self._follow(nodes, *self._run(nodes, self.relations), draw + 2)
            found.append(torch.stack([nodes, borrowed], dim=2).flatten(1))
        return found

    def _others(self) -> list[Tensor]:
        frequent, (offsets, ids) = self.draws.frequent, self.answers
        draws = 2 * (self.draws.walked + self._range(frequent + self.draws.uniform))
        begins, sizes = offsets[self.relations], offsets.diff()[self.relations]
        places = (begins + self._below(sizes, draws[:frequent])) * (sizes > 0)
        return [
            torch.where(sizes > 0, ids[places], -1),
            self._below(self.queries.graph.num_nodes, draws[frequent:]),
        ]

    def _corrections(self, ids: Tensor) -> Tensor:
        inverses = (self.relations + self.size // 2) % self.size
        begins, ends = self._run(ids, inverses)
        partners = torch.where(ids == self.subjects, self.others, self.subjects)
        counts = ends - begins - self.queries.hides(self.numbers, ids, inverses, partners).long()
        shares = counts / self.answers.offsets.diff()[self.relations].clamp(min=1)
        return -(
            -(-self.draws.frequent * shares - self.draws.uniform / self.queries.graph.num_nodes).expm1()
        ).log()

    def _follow(self, nodes: Tensor, begins: Tensor, ends: Tensor, draws: Tensor) -> Tensor:
        possible = (nodes >= 0) & (ends > begins)
        places = (begins + self._below(ends - begins, draws)) * possible
        neighbors, kinds = self.queries.graph.pairs[places].long().unbind(2)
        return torch.where(
            possible & ~self.queries.hides(self.numbers, nodes, kinds, neighbors), neighbors, -1
        )

    def _run(self, nodes: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        keys = nodes * self.size + relations
        return torch.searchsorted(self.keys, keys), torch.searchsorted(self.keys, keys, right=True)

    def _below(self, limits: Tensor | int, draws: Tensor) -> Tensor:
        return (random_bits(self.streams, draws) * limits) >> 32

    def _range(self, size: int) -> Tensor:
        return torch.arange(size, device=self.answers.ids.device)
