"""Tables of triples, numbered."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from kgdgl.data.numbering import numbered, typed
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.tables.column import Column, Source
from kgdgl.tables.folders import RDF, data_files, folder_of, listed, split_files, stem
from kgdgl.tables.reading import Table, read_table
from kgdgl.tables.roles import Columns, Layout

logger = logging.getLogger("kgdgl")

TRIPLES = Layout(("head", "relation", "tail"), ("head_type", "tail_type"))
UNTYPED = "entity"
_LABELLED = dataclasses.replace(TRIPLES, optional=(*TRIPLES.optional, "label"))
_TYPES = Layout(("entity", "type"))


@dataclass(frozen=True)
class Facts:
    """Rows as they were read, duplicates included: each one's head, relation (`kinds`) and tail.

    edgeless: a DGL graph's edge types that have no row, as ids of head type, relation and tail type.
    """

    entities: Vocabulary
    relations: Vocabulary
    heads: np.ndarray
    kinds: np.ndarray
    tails: np.ndarray
    edgeless: tuple[tuple[int, int, int], ...] = ()

    def typed_by(self, source: "Source | None", columns: Columns) -> Self:
        """With the types that a table gives to the names."""
        if source is None:
            return self
        if self.entities.types:
            raise InputError("The triples have types already. Leave out the table of types.")
        types, type_ids = _read_types(source, columns, self.entities)
        entities, ids = typed(self.entities, types, np.arange(len(self.entities)), type_ids)
        return dataclasses.replace(self, entities=entities, heads=ids[self.heads], tails=ids[self.tails])


def read_facts(source: Source, columns: Columns, known: Vocabulary | None = None) -> Facts:
    """known: the training entities, if these are held-out facts."""
    folder = folder_of(source)
    layout = _LABELLED.choosing(columns, known)
    # A label chosen by name is that of the interactions which come with this graph.
    layout = dataclasses.replace(layout, chosen={r: c for r, c in layout.chosen.items() if r != "label"})
    table = read_table(_graph_file(folder) if folder else source, layout, strict=known is None)
    if ("head_type" in table) != ("tail_type" in table):
        raise InputError(f"{table.origin} has types for only one end. Give both head_type and tail_type.")
    if not table.rows:
        raise InputError(f"{table.origin} has no rows. Check the export that wrote it.")
    if "label" in table:
        _check_true(table.pop("label"))
    relations, (kinds,) = numbered(table.pop("relation").names())
    names, ends = numbered(table.pop("head").names(), table.pop("tail").names())
    pa.default_memory_pool().release_unused()  # or training would start with the text still resident
    facts = Facts(names, relations, ends[0], kinds, ends[1])
    if known is None and not table.named and not layout.positions:
        _check_order(facts, table)
    if "head_type" not in table:
        return facts
    types, type_ids = numbered(table["head_type"].names(), table["tail_type"].names())
    entities, ids = typed(names, types, np.concatenate(ends), np.concatenate(type_ids))
    return Facts(entities, relations, ids[: len(kinds)], kinds, ids[len(kinds) :])


def triple_files(folder: Path) -> list[Path]:
    return data_files(folder, (".kg", *RDF))


def named_graphs(folder: Path) -> list[Path]:
    return [path for path in triple_files(folder) if stem(path) in ("kg", "kg_final", "triples", "graph")]


def _graph_file(folder: Path) -> Path:
    files = triple_files(folder)
    if split := split_files(files):
        return split["train"]
    fitting = named_graphs(folder) or files
    if len(fitting) != 1:
        raise InputError(
            f"{folder} has {listed(files)}. Give the file of triples, or a folder with a train file."
        )
    return fitting[0]


def _check_true(labels: Column) -> None:
    """Some data sets list false triples among the true ones, and tell them apart by a label."""
    numbers = labels.numbers_or_nan()
    if np.isin(numbers, (-1, 0, 1)).all():
        labels.refuse(
            numbers < 1,
            "{value} may mean that this triple is false, but every row counts as a fact. "
            "Remove such rows, or give --columns label=none to keep them.",
        )


def _check_order(facts: Facts, table: Table) -> None:
    """Some data sets put the relation last. Then the middle column has many values, which are heads too."""
    last = np.count_nonzero(np.bincount(facts.tails))
    if len(facts.relations) > 4 * last and (facts.entities.ids(facts.relations.names) >= 0).mean() > 0.5:
        raise InputError(
            f"{table.origin} has no header, and its last column looks like the relation. "
            "Give --columns head=1,tail=2,relation=3 or --columns head=1,relation=2,tail=3."
        )


def _read_types(source: Source, columns: Columns, names: Vocabulary) -> tuple[Vocabulary, np.ndarray]:
    """The types, and the type of each name."""
    table = read_table(source, _TYPES.choosing(columns, names))
    types, (given, (fallback,)) = numbered(table["type"].names(), pa.chunked_array([[UNTYPED]]))
    ids = names.ids(table["entity"].names())
    if (ids < 0).all():
        raise InputError(f"{table.origin} names no entity of the graph. Check its first column.")
    type_ids = np.full(len(names) + 1, -1, np.int32)  # the last place takes the unknown names
    type_ids[ids[::-1]] = given[::-1]
    table["entity"].refuse(
        (ids >= 0) & (type_ids[ids] != given),
        "{value} has a second type. Give the triples head_type and tail_type columns, to say which is meant.",
    )
    if missing := np.count_nonzero(type_ids[:-1] < 0):
        logger.warning(
            "%s gives no type to %d entities; they get the type %r.", table.origin, missing, UNTYPED
        )
    return types, np.where(type_ids < 0, fallback, type_ids)[:-1]
