"""The second baseline: an untrained count of paths through shared neighbours.

Two entities are alike by the sum of 1 / degree over their shared neighbours, divided by the root of their own
two degrees. A triple scores its head's summed likeness to the known heads of (?, relation, tail), over the
root of their number; or the same from the tail's side.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.answers.tiles import tiles
from kgdgl.links.graph import LinkGraph
from kgdgl.links.queries import Queries, by_relation
from kgdgl.links.scorer import columns_of
from kgdgl.ops.grouping import grouped

SIDES = "head", "tail"
_TILE_EDGES, _FEWEST_QUERIES = 4.5e7, 256


@dataclass
class PathCount:
    graph: LinkGraph
    side: str
    name = "path count"
    chunkable = False

    @property
    def most_queries(self) -> int:
        """How many to ask of a large graph. Behind hubs, each tile of them reads most of its edges."""
        rows = next(tiles(1, self.graph.num_entities, torch.device("cpu"))).stop
        return max(_FEWEST_QUERIES, int(rows * _TILE_EDGES / len(self.graph.triples)))

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        scores = torch.zeros(len(queries.subjects), self.graph.num_entities, device=self.graph.device)
        on_subject = (queries.relations < self.graph.num_relations) == (self.side == "head")
        for fill, rows in (self._from_subjects, on_subject), (self._from_answers, ~on_subject):
            if rows.any():
                fill(scores, rows.nonzero()[:, 0], queries.of(rows))
        return scores if len(candidates) == scores.shape[1] else scores.index_select(1, candidates)

    def scores_of(self, queries: Queries, answers: Tensor) -> Tensor:
        everyone = torch.arange(self.graph.num_entities, dtype=torch.int32, device=answers.device)
        parts = tiles(len(answers), len(everyone), answers.device)
        return torch.cat(
            [self.scores(queries.of(rows), everyone).gather(1, answers[rows].long()) for rows in parts]
        )

    def _from_subjects(self, scores: Tensor, rows: Tensor, queries: Queries) -> None:
        """The answers of the entities that are like the subject."""
        columns = torch.arange(len(rows), device=rows.device)
        ids, likeness = self._alike(
            queries.subjects, columns, torch.ones_like(columns, dtype=torch.float32), len(rows)
        )
        for relation, asking in by_relation(queries) if len(ids) else ():
            subjects, answers = self.graph.edges(relation)
            places, present = columns_of(subjects, ids)
            found, sums = self._sums(places[present], answers[present], likeness[:, asking])
            scores[rows[asking, None], found] = sums.T * self.graph.frequency(relation)[found].rsqrt()

    def _from_answers(self, scores: Tensor, rows: Tensor, queries: Queries) -> None:
        """The entities that are like the subject's known answers."""
        known = self.graph.answers(queries)
        (columns, answers), counts = known.listed(), known.ends - known.starts
        ids, likeness = self._alike(answers, columns, counts[columns].float().rsqrt(), len(rows))
        scores[rows[:, None], ids] = likeness.T

    def _alike(self, entities: Tensor, columns: Tensor, weights: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """The sorted ids that are like any of `entities`, and their weighted likeness to each column's."""
        (ids, places), degrees = entities.unique(return_inverse=True), self.graph.degrees
        values = weights.new_zeros(len(ids), width).index_put_((places, columns), weights)
        ids, values = self._sums(*self.graph.neighbours(ids), values * degrees[ids, None].rsqrt())
        ids, values = self._sums(*self.graph.neighbours(ids), values.div_(degrees[ids, None]))
        return ids, values.mul_(degrees[ids, None].rsqrt())

    def _sums(self, sources: Tensor, targets: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """The distinct `targets`, sorted, and for each the sum of the rows of `values` that lead to it."""
        offsets, pairs, _ = grouped(targets, sources, sources, self.graph.num_entities)
        found = offsets.diff().nonzero()[:, 0]
        if not len(found):
            return found, values[:0]
        return found, functional.embedding_bag(
            pairs[:, 0].contiguous(), values.contiguous(), offsets[found].int(), mode="sum"
        )
