"""What one column of a catalogue says: categories, lists, numbers in bins, or text."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data import format_1
from kgdgl.recommend.data.catalogue.item_tables import ItemColumn
from kgdgl.recommend.data.catalogue.lists import is_given, lists_in, parts_of
from kgdgl.recommend.data.catalogue.numbers import holds_codes, numbers_of
from kgdgl.tables.column import Column
from kgdgl.tables.roles import words

BINS = 10
_PROSE = {*words("description text summary overview review comment comments notes plot")}
_ALSO_PROSE = {*words("title subtitle tagline blurb synopsis abstract headline desc")}
_PROSE_WORDS = 6


@dataclass(frozen=True)
class Values:
    """A value for some rows, and how it was read. is_text: the column gives words instead.

    is_unique: hardly two items have the same.
    """

    rows: np.ndarray
    values: pa.Array
    treatment: str
    is_text: bool = False
    is_unique: bool = False


def values_of(found: ItemColumn) -> Values:
    column, ending, old = found.column, words(found.column.name)[-1:], format_1.IN_FORCE.get()
    if pa.types.is_struct(column.values.type) or pa.types.is_map(column.values.type):
        return left_out("nested records")
    if ending == ["url"]:
        return left_out("addresses")
    if not pa.types.is_nested(column.values.type) and _PROSE.intersection(ending):
        return _text()
    given = _listed(column) or _plain(column)
    if not len(given.rows):
        return given
    distinct = len(given.values.unique())
    length = pc.mean(pc.count_substring(given.values, " ")).as_py() + 1
    if length >= _PROSE_WORDS or _PROSE.intersection(ending):
        return left_out("lists of free text") if pa.types.is_nested(column.values.type) else _text()
    if distinct == 1 and len(given.rows) == len(column) > 3:
        return left_out("the same for every item")
    pairs = pa.table({"item": found.items[given.rows], "value": given.values}).group_by(["item", "value"])
    unique = distinct > 0.9 * len(pairs.aggregate([])) and (distinct > 20 or distinct == len(given.rows) > 3)
    if unique and _ALSO_PROSE.intersection(ending) and column.values.type == pa.string():
        return _text()
    # A name that one item has today, as an author's, may be shared tomorrow.
    if unique and (old or length < 1.5 or holds_codes(column)):
        return left_out("ids, which items do not share", is_unique=True)
    return Values(given.rows, given.values, f"{given.treatment}, {distinct:,} values", is_unique=unique)


def left_out(why: str, is_unique: bool = False) -> Values:
    return Values(np.empty(0, np.int64), pa.array([], pa.string()), f"left out: {why}", False, is_unique)


def _text() -> Values:
    return Values(np.empty(0, np.int64), pa.array([], pa.string()), "free text", is_text=True)


def _present(rows: np.ndarray, values: pa.Array, treatment: str) -> Values:
    kept = is_given(values)
    return Values(rows[kept], values.filter(kept), treatment) if kept.any() else left_out("empty")


def _listed(column: Column) -> Values | None:
    if pa.types.is_nested(kind := column.values.type):
        if pa.types.is_floating(kind.value_type) or pa.types.is_nested(kind.value_type):
            return left_out("vectors or records")
        return _present(*parts_of(column.values.combine_chunks()), "lists")
    if not column.name.endswith("_seq") and _is_numeric(column):
        return None
    return None if (found := lists_in(column)) is None else _present(*parts_of(found[0]), found[1])


def _is_numeric(column: Column) -> bool:
    given = int(is_given(column.texts().combine_chunks()).sum())
    return not holds_codes(column) and int(np.isfinite(numbers_of(column)).sum()) > 0.9 * given


def _plain(column: Column) -> Values:
    """Categories as they are; numbers with many values in bins of equal size."""
    if not _is_numeric(column):
        return _present(np.arange(len(column)), column.texts().combine_chunks(), "categories")
    column.refuse_doubtful_points()
    numbers = numbers_of(column)
    rows = np.flatnonzero(np.isfinite(numbers))
    lacking = f", missing or unreadable in {len(column) - len(rows):,} rows" * (len(rows) < len(column))
    distinct, ids = np.unique(numbers[rows], return_inverse=True)
    if len(distinct) <= BINS and 2 * len(distinct) <= len(rows):
        return Values(rows, pa.array([f"{value:.12g}" for value in distinct]).take(ids), f"numbers{lacking}")
    count = min(BINS, max(2, len(rows) // 2))
    starts = np.unique(np.quantile(ids, np.arange(count) / count, method="higher")).astype(int)
    ranges = zip(distinct[starts], distinct[np.append(starts[1:], len(distinct)) - 1], strict=True)
    names = [f"{low:.12g}" if low == high else f"{low:.12g} to {high:.12g}" for low, high in ranges]
    return Values(
        rows, pa.array(names).take(np.searchsorted(starts, ids, "right") - 1), f"numbers in bins{lacking}"
    )
