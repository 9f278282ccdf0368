"""A knowledge graph: named entities and relations, and the facts between them."""

import dataclasses
import functools
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from kgdgl.data.dgl_fields import DGLFields, is_dgl
from kgdgl.data.heterographs import heterograph
from kgdgl.data.numbering import distinct_rows, sorted_set
from kgdgl.data.triples import Facts, read_facts
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.tables.column import Source
from kgdgl.tables.roles import Columns
from kgdgl.tables.spelling import warn_of_twins

if TYPE_CHECKING:
    import dgl
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeGraph:
    """triples: int32 [E, 3], as head, relation, tail; distinct and sorted. duplicates: rows dropped.

    Entities are grouped by type in the order of `graph.ntypes`. Where each relation joins one pair of
    types, relation r is `graph.canonical_etypes[r]`. edgeless: as in `Facts`.
    origin: the DGL graph that it was read from, for its masks, features and labels.
    """

    entities: Vocabulary
    relations: Vocabulary
    triples: np.ndarray
    duplicates: int = 0
    edgeless: tuple[tuple[int, int, int], ...] = ()
    origin: DGLFields | None = None

    @classmethod
    def read(cls, source: Source, *, types: "Source | None" = None, columns: Columns = ()) -> Self:
        """From delimited text, a spreadsheet, Parquet or RDF; from a folder, its training facts.

        types: a table of entities and their types. columns: such as {"head": "drug"}.
        """
        return cls.from_facts(read_facts(source, columns).typed_by(types, columns))

    @classmethod
    def from_frame(
        cls, frame: "pd.DataFrame", *, types: "Source | None" = None, columns: Columns = ()
    ) -> Self:
        return cls.read(frame, types=types, columns=columns)

    @classmethod
    def from_dgl(cls, graph: "dgl.DGLGraph", etypes: Any = None) -> Self:
        """Nodes are named by their ids. With masks, the training edges are the facts.

        etypes: each edge's relation, if the graph is homogeneous and its fields do not say.
        """
        origin = DGLFields(graph, etypes)
        return cls.from_facts(origin.facts("train"), origin)

    @classmethod
    def of(cls, source: Any, types: "Source | None" = None, columns: Columns = ()) -> "KnowledgeGraph":
        """From a source, a DGL graph or a KnowledgeGraph."""
        if not isinstance(source, KnowledgeGraph) and not is_dgl(source):
            return cls.read(source, types=types, columns=columns)
        kg = source if isinstance(source, KnowledgeGraph) else cls.from_dgl(source)
        if types is None:
            return kg
        origin = kg.origin and dataclasses.replace(kg.origin, typed=False)
        heads, kinds, tails = kg.triples.T
        facts = origin.facts("train") if origin else Facts(kg.entities, kg.relations, heads, kinds, tails)
        return cls.from_facts(facts.typed_by(types, columns), origin)

    @classmethod
    def from_facts(cls, facts: Facts, origin: DGLFields | None = None) -> Self:
        if not len(facts.heads):
            raise InputError("The graph has no edges. Give at least one fact.")
        by_type = (facts.entities.names[start:end] for start, end in pairwise(facts.entities.offsets))
        warn_of_twins(*by_type, facts.relations.names, pa.array(facts.entities.types, pa.string()))
        relations, ranks = _in_dgl_order(facts)
        sizes = len(facts.entities), len(relations), len(facts.entities)
        triples = distinct_rows([facts.heads, ranks[facts.kinds], facts.tails], sizes)
        edgeless = tuple((head, int(ranks[kind]), tail) for head, kind, tail in facts.edgeless)
        return cls(facts.entities, relations, triples, len(facts.heads) - len(triples), edgeless, origin)

    def masked(self, part: str) -> "KnowledgeGraph | None":
        """The edges that its DGL graph masks as "valid" or "test", if any."""
        facts = self.origin and self.origin.facts(part)
        return self.from_facts(facts) if facts and len(facts.heads) else None

    def features_or(self, given: "Source | None") -> Any:
        """The table of features that was given, or else its DGL graph's."""
        return self.origin.features() if given is None and self.origin else given

    @functools.cached_property
    def graph(self) -> "dgl.DGLGraph":
        """The DGL heterograph. Node i of a type is entity `entities.of_type(type)[i]`."""
        return heterograph(self.entities, self.relations, self.triples, self.edgeless)

    @property
    def summary(self) -> dict[str, Any]:
        counts = dict(zip(self.entities.types, np.diff(self.entities.offsets).tolist(), strict=False))
        return {
            "entities": len(self.entities),
            "relations": len(self.relations),
            "triples": len(self.triples),
            "duplicate_triples": self.duplicates,
        } | ({"types": counts} if counts else {})

    def __repr__(self) -> str:
        sizes = len(self.entities), len(self.relations), len(self.triples)
        return "KnowledgeGraph({:,} entities, {:,} relations, {:,} triples)".format(*sizes)


def _in_dgl_order(facts: Facts) -> tuple[Vocabulary, np.ndarray]:
    """The relations, given in the order of their names, sorted by head type first; and their new ids."""
    type_ids, count = facts.entities.type_ids, len(facts.relations)
    if type_ids is None:
        return facts.relations, np.arange(count, dtype=np.int32)
    types = len(facts.entities.types)
    lowest, signatures = np.zeros((count, 2), np.int32), np.zeros((count, 2), np.int32)
    for head, kind, _ in facts.edgeless:
        lowest[kind, 0] = head
    for end, ids in enumerate((facts.heads, facts.tails)):
        kinds, seen = np.divmod(sorted_set(facts.kinds.astype(np.int64) * types + type_ids[ids]), types)
        lowest[kinds[::-1], end] = seen[::-1]
        signatures[:, end] = np.where(np.bincount(kinds, minlength=count) == 1, lowest[:, end], -1)
    order = np.argsort(lowest[:, 0], kind="stable")
    relations = Vocabulary(facts.relations.names.take(order), signatures=signatures[order])
    return relations, np.argsort(order).astype(np.int32)
