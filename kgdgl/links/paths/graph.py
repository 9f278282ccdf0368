"""The facts that paths run over."""

from dataclasses import dataclass

from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.links.queries import Queries
from kgdgl.ops.adjacency import Adjacency, PathQueries


@dataclass(frozen=True, eq=False)
class PathGraph:
    """Triples and their index, on the triples' device. A repeated triple counts once."""

    triples: Tensor
    adjacency: Adjacency
    num_entities: int
    num_relations: int  # R

    @classmethod
    def of(cls, triples: Tensor, num_entities: int, num_relations: int) -> "PathGraph":
        """triples: [E, 3], as head, relation, tail."""
        adjacency = GraphIndex.from_triples(triples, num_entities, num_relations).adjacency
        return cls(triples, adjacency, num_entities, num_relations)

    def asked(self, queries: Queries) -> PathQueries:
        """The queries as the kernels take them. Their ids are trusted."""
        return PathQueries(self.adjacency, *(part.int().contiguous() for part in queries))
