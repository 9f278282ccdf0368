"""The items that `where` lets through."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.lookups import LISTS
from kgdgl.errors import InputError, suggestion
from kgdgl.recommend.data.catalogue.cells import Cells
from kgdgl.recommend.data.catalogue.item_tables import ITEM, TITLE, WORD
from kgdgl.recommend.data.catalogue.lists import lists_in, parts_of
from kgdgl.recommend.data.catalogue.numbers import holds_codes, numbers_of
from kgdgl.recommend.data.record import Record
from kgdgl.tables.column import Column
from kgdgl.tables.roles import words
from kgdgl.tables.spelling import spelling

type _Conditions = tuple[tuple[str, str], ...]

_KEPT = 64  # masks for each record
_masks: WeakKeyDictionary[Record, dict[_Conditions, np.ndarray]] = WeakKeyDictionary()


def matching(where: Any, record: Record) -> np.ndarray:
    """A mask of the items that have, in each column named, one of the values given for it."""
    conditions, masks = _conditions(where), _masks.setdefault(record, {})
    if (mask := masks.get(conditions)) is None:
        if len(masks) >= _KEPT:
            masks.clear()
        masks[conditions] = mask = _mask(conditions, record)
    return mask


def _mask(conditions: _Conditions, record: Record) -> np.ndarray:
    kept, layers = np.ones(len(record.items), bool), [Cells(held.numpy()) for held in record.catalogues]
    relations = record.relations.names.to_pylist() if len(record.triples) else []
    names = {name: name for name in relations if name != TITLE or not layers}
    for cells in layers:
        names |= cells.names
    wanted: dict[str, list[str]] = {}
    for name, value in conditions:
        wanted.setdefault(_column_called(name, names), []).append(value)
    for name, values in wanted.items():
        items, texts = _cells(name, layers, record)
        kept &= np.bincount(items[_among(name, texts, values, items >= 0)], minlength=len(kept)) > 0
    return kept


def _conditions(where: Any) -> _Conditions:
    if isinstance(where, Mapping):
        listed = {name: value if isinstance(value, LISTS) else [value] for name, value in where.items()}
        for name in (name for name, values in listed.items() if not len(values)):
            raise InputError(f"where gives no value for {name!r}. Give one, or leave the column out.")
        return tuple((str(name), spelling(value)) for name, values in listed.items() for value in values)
    pairs = [str(text).partition("=") for text in (where if isinstance(where, LISTS) else [where])]
    for name, _, value in pairs:
        if not name.strip() or not value.strip() or name.endswith(("!", "<", ">")):
            raise InputError(
                f"where takes a column and a value, such as brand=Acme or 'price=5 to 20', not {name!r}."
            )
    return tuple((name.strip(), spelling(value)) for name, _, value in pairs)


def _column_called(name: str, names: dict[str, str]) -> str:
    if name in names:
        return names[name]
    for known, column in names.items():
        if words(known) == words(name):
            return column
    raise InputError(
        f"The catalogue has no column {name!r}. It has {', '.join(map(repr, list(names)[:30])) or 'none'}. "
        "Give a table with that column as --items."
    )


def _cells(name: str, layers: Sequence[Cells], record: Record) -> tuple[np.ndarray, pa.Array]:
    """Each cell's item and text. A cell that a later catalogue has replaced has the item -1."""
    found = [cells.column(name) for cells in layers if name in cells.names.values()]
    owners = [record.items.ids(items) for items, _ in found]
    texts = [cells for _, cells in found]
    covered = np.zeros(len(record.items) + 1, bool)
    covered[np.concatenate([[-1], *owners])] = True
    if record.relations.has_any([name]) and not (
        found and covered[:-1][record.item_entities.numpy() >= 0].all()
    ):
        edges = _edges(name, record)
        owners, texts = [edges[0], *owners], [edges[1], *texts]
    for position, items in enumerate(owners[:-1]):
        owners[position] = np.where(np.isin(items, np.concatenate(owners[position + 1 :])), -1, items)
    return np.concatenate(owners), pa.concat_arrays(texts)


def _edges(name: str, record: Record) -> tuple[np.ndarray, pa.Array]:
    """Where the model has a graph and no table, a relation is a column and its entities are the values."""
    items, edges = len(record.items), record.edges.numpy()
    edges = edges[edges[:, 1] == record.relations.id(name)]
    owners, nodes = np.concatenate([edges[:, ::2], edges[:, ::-2]]).T
    entities = np.append(record.item_entities.numpy(), np.arange(len(record.entities)))[nodes]
    rows = (owners < items) & (np.asarray(record.entities.types_of(entities)) != WORD)
    return owners[rows], record.entities.names.take(entities[rows])


def _among(name: str, texts: pa.Array, values: list[str], current: np.ndarray) -> np.ndarray:
    """Which current cells are one of the values, or list one. Case makes no difference."""
    encoded = texts.dictionary_encode()
    distinct, codes = encoded.dictionary, encoded.indices.to_numpy()
    column, rows, parts = Column(name, pa.chunked_array([distinct]), str), np.arange(len(distinct)), distinct
    if name not in (ITEM, TITLE) and (lists := lists_in(column)):
        more_rows, more = parts_of(lists[0])
        rows, parts = np.append(rows, more_rows), pa.concat_arrays([parts, more])
    hits = np.zeros(len(distinct), bool)
    wanted = pc.utf8_lower(pa.array(values, pa.string()))
    hits[rows[np.asarray(pc.is_in(pc.utf8_lower(parts), wanted))]] = True
    if name != ITEM:
        hits |= _in_ranges(column, values)
    if not (found := hits[codes] & current).any():
        near = suggestion(values[0], parts.unique()[:5000].to_pylist())
        raise InputError(f"No item has {' or '.join(map(repr, values))} as its {name}.{near}")
    return found


def _in_ranges(column: Column, values: list[str]) -> np.ndarray:
    """9.5 is 9.50, yes is true, a year is any date in it, and "5 to 20" is a range with both its ends."""
    hits = np.zeros(len(column), bool)
    ends = [re.split(r"\s+to\s+", value, maxsplit=1) for value in values]
    ranges = [Column("", pa.chunked_array([pair]), str).numbers_or_nan() for pair in ends]
    ranges = [pair for pair in ranges if np.isfinite(pair).all()]
    if ranges and not holds_codes(column):
        numbers = numbers_of(column)
        numbers = np.where(np.isnan(numbers), column.numbers_or_nan(), numbers)
        for pair in ranges:
            hits |= (pair[0] <= numbers) & (numbers <= pair[-1])
    return hits
