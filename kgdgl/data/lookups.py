"""Files of triples and names, looked up in a trained model's vocabularies."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.numbering import numbered, typed
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.triples import TRIPLES, Facts
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.tables.column import Column, Source
from kgdgl.tables.reading import Table, read_table
from kgdgl.tables.roles import Columns, Layout
from kgdgl.tables.spelling import qualified

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("kgdgl")

ASKED = -2
_QUERIES = dataclasses.replace(TRIPLES, wide=True)
LISTS = (list, tuple, set, frozenset, range)


@dataclass(frozen=True)
class Lookup:
    """ids: int32 [rows, roles] in the order of the file, with -1 for an unknown name."""

    ids: np.ndarray
    roles: Sequence[str]
    columns: Sequence[Column]
    vocabularies: Sequence[Vocabulary]

    def frame(self) -> "pd.DataFrame":
        """The names as they were given."""
        return pa.table([column.texts() for column in self.columns], list(self.roles)).to_pandas()

    def required(self) -> np.ndarray:
        """The ids. An unknown name raises, with its line and the nearest known names."""
        for row, position in np.argwhere(self.ids == -1)[:1].tolist():
            column, what = self.columns[position], self.roles[position]
            problem = self.vocabularies[position].unknown(column.texts()[row].as_py(), what)
            raise InputError(f"{column.where(row)}: {problem}")
        return self.ids

    def unambiguous(self) -> np.ndarray:
        """The ids, with -1 for an unknown name. A title that several things have raises."""
        for ids, column, what, known in zip(
            self.ids.T, self.columns, self.roles, self.vocabularies, strict=True
        ):
            if known.titles is not None and (ids == -1).any():
                known.by_sole_title(column.texts().filter(ids == -1), what)
        return self.ids

    def under(self, rule: str) -> np.ndarray:
        """The ids. An unknown name raises if the rule is "error", and is -1 under any other."""
        return self.required() if rule == "error" else self.ids


def read_triples(
    source: Source, entities: Vocabulary, relations: Vocabulary, options: ReadingOptions
) -> Lookup:
    layout = _QUERIES.choosing(columns_of(source, options), entities)
    return triples_in(read_table(source, layout), entities, relations)


def read_queries(
    source: Source, entities: Vocabulary, relations: Vocabulary, options: ReadingOptions
) -> Lookup:
    """Triples with "?" for the head or the tail, which gets the id ASKED."""
    lookup = read_triples(source, entities, relations, options)
    asked = np.stack([np.asarray(pc.equal(column.texts(), "?"), bool) for column in lookup.columns[::2]], 1)
    lookup.columns[0].refuse(asked.sum(1) != 1, "write ? for either the head or the tail.")
    lookup.ids[:, ::2][asked] = ASKED
    return lookup


def read_names(
    source: Any, vocabulary: Vocabulary, what: str, options: ReadingOptions, type: str | None = None
) -> Lookup:
    """One column of a table, or a list of names. what: "entity", "user" or "item". ids: [rows, 1].

    type: settles a name that several types share.
    """
    if isinstance(source, LISTS):
        source = pa.table({what: pa.array(map(qualified, source), pa.string())})
    layout = Layout((what,), ("type",), unnamed=("type",) if vocabulary.types else ("other",))
    table = read_table(source, layout.choosing(options.columns, vocabulary))
    column, has_types = table[what], "type" in table and bool(vocabulary.types)
    ids = vocabulary.ids(column.names(), table["type"].names() if has_types else type, column.where)
    if type is not None and not has_types:
        missed = np.flatnonzero(ids < 0)
        ids[missed] = vocabulary.ids(column.texts().take(missed), None, lambda row: column.where(missed[row]))
    ids = vocabulary.completed(ids, column.names(), table["type"].names() if has_types else type)
    ids = ids if has_types or type is None else vocabulary.completed(ids, column.names())
    return Lookup(ids[:, None], (what,), (column,), (vocabulary,))


def columns_of(source: Any, options: ReadingOptions) -> Columns:
    """Rows written in Python have the usual order, whatever the order of the training files."""
    written = isinstance(source, list | tuple) and all(isinstance(row, list | tuple) for row in source[:1])
    return () if written else options.columns


def triples_in(table: Table, entities: Vocabulary, relations: Vocabulary) -> Lookup:
    kinds = relations.meant(table["relation"].names())
    heads, tails = (
        _entity_ids(
            table[end].names(), _end_types(table, end), entities, relations, kinds, position, table[end].where
        )
        for position, end in enumerate(("head", "tail"))
    )
    columns = [table[role] for role in TRIPLES.required]
    return Lookup(
        np.stack([heads, kinds, tails], 1), TRIPLES.required, columns, (entities, relations, entities)
    )


def _end_types(table: Table, end: str) -> pa.ChunkedArray | None:
    if f"{end}_type" not in table:
        return None
    types = table[f"{end}_type"].texts()
    return pc.if_else(pc.is_in(types, pa.array(["", "?"])), None, types)


def ids_in_facts(facts: Facts, entities: Vocabulary, relations: Vocabulary) -> np.ndarray:
    """Facts that have their own numbering, in another: int32 [rows, 3], with -1 for an unknown name."""
    kinds = relations.ids(facts.relations.names)[facts.kinds]
    own = facts.entities
    heads, tails = (
        _entity_ids(own.names.take(ids), own.types_of(ids), entities, relations, kinds, position)
        for position, ids in enumerate((facts.heads, facts.tails))
    )
    return np.stack([heads, kinds, tails], 1)


def _entity_ids(
    names: Any,
    types: Any,
    entities: Vocabulary,
    relations: Vocabulary,
    kinds: np.ndarray,
    end: int,
    where: Callable[[int], str] | None = None,
) -> np.ndarray:
    """Where no type is given, a name that several types share means the type that its relation takes."""
    if types is not None or relations.signatures is None:
        return entities.meant(names, types, where)
    usual = np.where(kinds >= 0, relations.signatures[kinds, end], -1)
    types = pa.array(entities.types).take(pa.array(usual, mask=usual < 0))
    ids = entities.ids(names, types, where)
    missed = np.flatnonzero((ids < 0) & (usual >= 0))
    ids[missed] = entities.ids(names.take(missed))
    return entities.completed(entities.completed(ids, names, types), names)


def without_titles(facts: Facts, entities: Vocabulary, relations: Vocabulary) -> Facts:
    """Facts that may name new things, with each of a model's titles replaced by its name."""
    names, ends = renamed(facts.entities, entities, "entity")
    kinds, places = renamed(facts.relations, relations, "relation")
    if names is facts.entities and kinds is facts.relations:
        return facts
    return Facts(names, kinds, ends[facts.heads], places[facts.kinds], ends[facts.tails])


def renamed(given: Vocabulary, known: Vocabulary, what: str) -> tuple[Vocabulary, np.ndarray]:
    """The distinct names, with `known` titles replaced, and the new id of each one `given`."""
    ids = np.arange(len(given))
    if known.titles is None:
        return given, ids
    titles = pc.if_else(_among(given.names, known.names), "", given.names)
    found = known.by_sole_title(titles, what, given.types_of(ids))
    if (found < 0).all():
        return given, ids
    meant = pc.coalesce(known.names.take(pa.array(found, mask=found < 0)), given.names)
    names, (ids,) = numbered(pa.chunked_array([meant]))
    return (
        (names, ids)
        if given.type_ids is None
        else typed(names, Vocabulary.of(given.types), ids, given.type_ids)
    )


def _among(names: pa.Array, known: pa.Array) -> pa.Array:
    """Whether each name is known. Only the shorter list is hashed."""
    return pc.is_in(names, known.filter(pc.is_in(known, names)) if len(names) < len(known) else known)
