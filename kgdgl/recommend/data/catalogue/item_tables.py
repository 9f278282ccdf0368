"""One or more tables of items, joined by item."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data import format_1
from kgdgl.data.numbering import numbered
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.tables.column import Column
from kgdgl.tables.reading import Table, read_table
from kgdgl.tables.roles import Columns, Layout, bare

ITEM, TITLE, WORD = "item", "title", "word"
_CATALOGUE = Layout((ITEM,), (TITLE,), wide=True, headed=True)


class ItemColumn(NamedTuple):
    """items: [rows], the item that each cell is about."""

    column: Column
    items: np.ndarray

    def joined(self, other: "ItemColumn") -> "ItemColumn":
        return ItemColumn(Column.joined([self.column, other.column]), np.append(self.items, other.items))


@dataclass(frozen=True)
class ItemTables:
    """columns: by the name of their relation. keys: the names of the columns of ids."""

    items: Vocabulary
    columns: dict[str, ItemColumn]
    keys: tuple[str, ...] = ()

    @classmethod
    def read(cls, sources: Any, known: Vocabulary, columns: Columns) -> Self:
        """An item may have several rows, and columns of one name in several tables are one column."""
        tables = [_read(source, known, columns) for source in _each(sources, known)]
        names = [table[ITEM].names() for table in tables]
        items, ids = numbered(*(known.respelled(part) for part in names))
        joined: dict[str, ItemColumn] = {}
        for number, table, owners in zip(_numbers(tables, ids), tables, ids, strict=True):
            for name, column in _named_columns(table, number):
                found = ItemColumn(column, owners)
                joined[name] = joined[name].joined(found) if name in joined else found
        return cls(items, joined, tuple(bare(table[ITEM].name) for table in tables))

    def renamed(self, name: str, new: str) -> Self:
        return replace(self, columns={new if key == name else key: c for key, c in self.columns.items()})

    def titles(self) -> pa.Array:
        """Each item's first title, or null."""
        if TITLE not in self.columns:
            return pa.nulls(len(self.items), pa.string())
        column, items = self.columns[TITLE]
        titles, rows = column.texts().combine_chunks(), np.full(len(self.items), -1)
        given = np.flatnonzero(np.asarray(pc.not_equal(titles, "")))[::-1]
        rows[items[given]] = given
        return titles.take(pa.array(rows, mask=rows < 0))

    def titled_by(self, used: Vocabulary, joining: bool) -> Self:
        """With a log's titles for the items that have none. joining: items that no table lists get a row."""
        if used.titles is None:
            return self
        ids = self.items.ids(used.names)
        titled = np.append(np.asarray(self.titles().is_valid()), not joining)[ids]
        rows = np.flatnonzero(np.asarray(used.titles.is_valid()) & ~titled)
        if not len(rows):
            return self
        items, (own, added) = numbered(
            *(pa.chunked_array([n]) for n in (self.items.names, used.names.take(rows)))
        )
        columns = {name: ItemColumn(column, own[owners]) for name, (column, owners) in self.columns.items()}
        titles = ItemColumn(Column(TITLE, pa.chunked_array([used.titles.take(rows)]), str), added)
        columns[TITLE] = columns[TITLE].joined(titles) if TITLE in columns else titles
        return replace(self, items=items, columns=columns)


def _each(sources: Any, known: Vocabulary) -> Sequence[Any]:
    """A list of paths and frames is several tables, and any other list is the rows of one."""
    if not isinstance(sources, list | tuple) or not len(sources):
        return [sources]
    if all(isinstance(each, str) for each in sources) and not any(map(os.path.exists, sources)):
        return [pa.table({ITEM: Vocabulary.of(sources).names})] if known.has_any(sources) else sources
    are_tables = all(isinstance(each, str | os.PathLike) or hasattr(each, "columns") for each in sources)
    return sources if are_tables else [sources]


def _numbers(tables: Sequence[Table], items: Sequence[np.ndarray]) -> Iterator[int]:
    """Each table's number, from 1. One as wide as the first, but about other items, continues the first."""
    for number, (table, own) in enumerate(zip(tables, items, strict=True), 1):
        yield 1 if table.width == tables[0].width and np.isin(own, items[0]).mean() < 0.5 else number


def _read(source: Any, known: Vocabulary, columns: Columns) -> Table:
    table = read_table(source, _CATALOGUE.choosing(columns, known))
    if not table.rows:
        raise InputError(f"{table.origin} needs a row for each item.")
    table[ITEM].refuse_summaries(known.has_any)
    return table


def _named_columns(table: Table, number: int) -> Iterator[tuple[str, Column]]:
    """Without a header, a column goes by its position, and after the first table by the table's too."""
    taken = {ITEM, *(bare(column.name) for column in table.values())}
    taken |= set() if format_1.IN_FORCE.get() else {WORD}
    if TITLE in table:
        taken.add(TITLE)
        yield TITLE, table[TITLE]
    for column in table.others:
        name = bare(column.name).lower() if table.named else f"{number}." * (number > 1) + column.name
        while name in taken:
            name += "'"
        taken.add(name)
        yield name, column
