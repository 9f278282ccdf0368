"""All the weights of a link predictor, and the scorer that they make on any graph."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from kgdgl.data.vocabulary import Vocabulary
from kgdgl.links.graph import LinkGraph
from kgdgl.links.model.gate import Evidence, Gate
from kgdgl.links.model.mixture import Mixture
from kgdgl.links.model.table_scorer import Encoded, TableScorer
from kgdgl.links.model.tables import TableModel
from kgdgl.links.paths.model import PathModel
from kgdgl.links.paths.scorer import PathScorer
from kgdgl.links.paths.shortlists import Shortlists, likely_count
from kgdgl.links.scorer import LoopPenalty


@dataclass(frozen=True, eq=False)
class Taught:
    """The entities that have a row in the tables, and the facts that the tables learnt, in those ids."""

    entities: Vocabulary
    graph: LinkGraph

    def rows_of(self, entities: Vocabulary) -> Tensor | None:
        """Each entity's row, or -1. None if these are the same entities."""
        if entities is self.entities:
            return None
        rows = torch.from_numpy(self.entities.positions_of(entities))
        return None if rows.equal(torch.arange(len(self.entities))) else rows.to(self.graph.device)

    def triples_among(self, entities: Vocabulary) -> np.ndarray:
        """The facts that were learnt, in other ids, with -1 for an entity that those lack."""
        triples = self.graph.triples.numpy().copy()
        triples[:, ::2] = entities.positions_of(self.entities)[triples[:, ::2]]
        return triples


class LinkModel(nn.Module):
    """The tables alone, or with a path model and the gate that mixes the two."""

    def __init__(self, tables: TableModel, paths: PathModel | None = None) -> None:
        super().__init__()
        self.tables, self.paths = tables, paths
        self.gate = None if paths is None else Gate(paths.num_relations).to(tables.loop_scores.device)

    def encoded(self, graph: LinkGraph, rows: Tensor | None = None) -> Encoded:
        """The tables' vectors, by row. Their layers read the edges between entities that have `rows`."""
        triples = graph.triples if len(self.tables.encoder.layers) else graph.triples[:0]
        if rows is not None:
            triples = triples.clone()
            triples[:, ::2] = rows.cpu().int()[triples[:, ::2]]
            triples = triples[(triples >= 0).all(1)]
        # A graph of its own, so that the index, which nothing else needs, does not stay in memory.
        return self.tables.infer(
            dataclasses.replace(graph, triples=triples, num_entities=self.tables.inputs.rows).index
        )

    def scorer(
        self, graph: LinkGraph, encoded: Encoded, taught: LinkGraph, rows: Tensor | None = None
    ) -> LoopPenalty:
        tables = TableScorer(self.tables.decoder, encoded if rows is None else encoded.of(rows.clamp(min=0)))
        if self.paths is None or self.gate is None:
            return LoopPenalty(tables, self.tables.loop_scores)
        paths = path_scorer(self.paths, graph)
        return LoopPenalty(
            Mixture(self.gate, tables, paths, Evidence(taught, rows), graph), self.tables.loop_scores
        )


def path_scorer(model: PathModel, facts: LinkGraph) -> PathScorer:
    """With shortlists if the graph is large."""
    is_large = likely_count(facts.num_entities) < facts.num_entities
    return PathScorer(
        model, facts.paths, Shortlists(facts, model.layers, model.limits.budget) if is_large else None
    )
