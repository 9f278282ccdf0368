"""The tables and the paths, mixed by the gate."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from kgdgl.links.graph import LinkGraph
from kgdgl.links.model.gate import LINKED, NO_ROW, UNLISTED, Evidence, Gate
from kgdgl.links.paths.scorer import PathScorer
from kgdgl.links.queries import Queries, by_relation
from kgdgl.links.scorer import ByChunk, ChunkScorer, columns_of, picked
from kgdgl.ops.membership import are_known

_CELLS = 1 << 18  # mixed at a time, so that the temporaries stay in the cache
_LISTS = 32  # shortlists at a time


@dataclass
class Mixture:
    """The paths would find a fact of the graph by its own edge, which training never showed them.

    So `scores_of` hides each such fact from its own query, and does not count its ends as linked.
    """

    gate: Gate
    tables: ChunkScorer
    paths: PathScorer
    evidence: Evidence
    graph: LinkGraph

    @property
    def chunkable(self) -> bool:
        return self.paths.shortlists is not None

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        if self.paths.shortlists:
            return self.by_chunk(queries, candidates)(candidates)
        tables, paths = (scorer.scores(queries, candidates) for scorer in (self.tables, self.paths))
        for relation, asking in by_relation(queries):
            theirs = picked(self.evidence.answering(relation), candidates).long()
            for rows in asking.split(1 + _CELLS // len(candidates)):
                asked, levels = queries.of(rows), theirs.repeat(len(rows), 1)
                places, others = self.graph.neighbours(asked.subjects)
                columns, present = columns_of(others, candidates)
                levels[places[present], columns[present]] += LINKED
                own = self.evidence.asking(relation)[asked.subjects].long()
                tables[rows] = self.gate(asked.relations, own, levels, tables[rows], paths[rows])
        return tables

    def by_chunk(self, queries: Queries, candidates: Tensor) -> ByChunk:
        """Off the shortlist, a score is the tables' on another scale, with the same weights for all."""
        tables = self.tables.by_chunk(queries, candidates)
        own = self.levels(queries, candidates.new_empty(len(queries.subjects), 0))[0]
        a, b, c = self.gate.weights(queries.relations, own)
        parts = torch.arange(len(own), device=own.device).split(_LISTS)
        listed = [self._listed(queries, rows, candidates, (a[rows], b[rows], c[rows])) for rows in parts]
        ids, *rest = map(torch.cat, zip(*listed, strict=True))
        ids, order = ids.sort()
        rows, scales, shifts = (part[order] for part in rest)
        c = b * self._chance + c

        def scores(chunk: Tensor) -> Tensor:
            span = slice(int(torch.searchsorted(ids, chunk[0])), int(torch.searchsorted(ids, chunk[-1] + 1)))
            found, (columns, present) = tables(chunk), columns_of(ids[span], chunk)
            cells = rows[span][present], columns[present]
            mixed = shifts[span][present].addcmul_(found[cells], scales[span][present])
            found.mul_(a[:, UNLISTED, None]).add_(c[:, UNLISTED, None])
            rowless, present = columns_of(self.evidence.rowless, chunk)
            found[:, rowless[present]] = c[:, NO_ROW, None]
            return found.index_put_(cells, mixed)

        return scores

    def scores_of(self, queries: Queries, answers: Tensor) -> Tensor:
        tables, facts = self.tables.scores_of(queries, answers), self.are_facts(queries, answers)
        paths = torch.empty_like(tables) if facts.all() else self.paths.scores_of(queries, answers)
        if facts.any():
            asked, hidden = queries.of(facts.nonzero()[:, 0]), answers[facts]
            paths[facts] = self.paths.scores_of(asked, hidden[:, None], hidden)[:, 0]
        own, theirs, paths = self.evidenced(queries, answers, paths)
        operands = queries.relations, own, theirs, tables, paths
        batches = zip(*(operand.split(1 << 12) for operand in operands), strict=True)
        return torch.cat([self.gate(*batch) for batch in batches])

    def are_facts(self, queries: Queries, answers: Tensor) -> Tensor:
        return are_known(answers, self.graph.answers(queries))

    def evidenced(self, queries: Queries, answers: Tensor, paths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`levels`, and the `paths` scores, with both put right for the answers that are on no shortlist."""
        own, theirs = self.levels(queries, answers)
        if not self.paths.shortlists:
            return own, theirs, paths
        unlisted, levels = paths.isneginf(), torch.where(theirs % LINKED == NO_ROW, NO_ROW, UNLISTED)
        return own, torch.where(unlisted, levels, theirs), paths.masked_fill(unlisted, self._chance)

    def levels(self, queries: Queries, answers: Tensor) -> tuple[Tensor, Tensor]:
        """The evidence of the subjects [Q] and of their `answers` [Q, m], as the gate takes it."""
        own, theirs = (torch.empty_like(ids, dtype=torch.int64) for ids in (queries.subjects, answers))
        for relation, rows in by_relation(queries):
            own[rows] = self.evidence.asking(relation)[queries.subjects[rows]].long()
            theirs[rows] = self.evidence.answering(relation)[answers[rows]].long()
        linked = self.graph.links(queries.subjects[:, None], answers)
        return own, theirs + LINKED * (linked & ~self.are_facts(queries, answers))

    def path_weight(self, queries: Queries, answers: Tensor) -> Tensor:
        """What the path model's scores of `answers` [Q, m] are multiplied by."""
        own, theirs = self.levels(queries, answers)
        return self.gate.weights(queries.relations, own)[1].gather(1, theirs)

    @property
    def _chance(self) -> float:
        """What stands for a score that the paths did not give. Theirs are log-probabilities."""
        return -math.log(self.graph.num_entities)

    def _listed(
        self, queries: Queries, rows: Tensor, candidates: Tensor, weights: tuple[Tensor, Tensor, Tensor]
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For each entry of some queries' shortlists: its id, its query's row, a, and b · paths + c."""
        listed, _, paths = self.paths.shortlisted(queries.of(rows), candidates)
        theirs, real = self.levels(queries.of(rows), listed.clamp(min=0))[1], listed >= 0
        a, b, c = (part.gather(1, theirs) for part in weights)
        return listed[real], rows.int()[:, None].expand_as(real)[real], a[real], (b * paths + c)[real]
