"""A knowledge graph made from a table of items: each column a relation, each value an entity."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.attributes import Keyed
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.numbering import numbered, typed
from kgdgl.data.triples import Facts
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.numbers import numbers_of
from kgdgl.tables.column import Column, Source
from kgdgl.tables.reading import read_table
from kgdgl.tables.roles import Columns, Layout, bare, words

logger = logging.getLogger("kgdgl")

ITEM = "item"
BINS = 10
_CATALOGUE = Layout(("item",), ("title",), wide=True, headed=True)
_MISSING = pa.array(["", "n/a", "#n/a", "nan", "null", "-", "unknown", "(no genres listed)"])
_CODES = {"id", "code", "zip", "postcode", "isbn", "ean"}  # numbers in such columns have no order
_PROSE = {*words("description text summary overview review comment comments notes plot url")}
_PROSE_WORDS = 6


@dataclass(frozen=True)
class _Values:
    """What one column says: a value for some rows, and how it was read."""

    rows: np.ndarray
    values: pa.Array
    treatment: str


def read_catalogue(
    source: Source, known: Vocabulary, columns: Columns
) -> tuple[KnowledgeGraph, dict[str, str]]:
    """The graph, whose items have the type "item", and what was done with each column."""
    table = read_table(source, _CATALOGUE.choosing(columns, known))
    if not table.rows:
        raise InputError(f"{table.origin} needs a row for each item.")
    items = table["item"].names().combine_chunks()
    table["item"].refuse_summaries(known.has_any)
    notes = {bare(column.name): f"the {role}" for role, column in table.items()}
    relations = {}
    for column in table.others:
        name = bare(column.name).lower() if table.named else column.name
        while name in notes or name == ITEM:
            name += "'"
        found = _values(column, items)
        notes[name] = found.treatment
        if len(found.rows):
            relations[name] = found
        elif not table.named and "free text" in found.treatment and "title" not in table:
            table["title"], notes[name] = column, "the title"
    for name, note in notes.items():
        logger.info("Catalogue column %s: %s.", name, note)
    if not relations:
        raise InputError(f"{table.origin} has no column whose values items share, such as a brand: {notes}.")
    kg = KnowledgeGraph.from_facts(_facts(items, relations))
    if "title" in table:
        titles = Keyed(table).titles(kg.entities.ids(items, ITEM), len(kg.entities))
        kg = KnowledgeGraph(kg.entities.titled(titles), kg.relations, kg.triples)
    return kg, notes


def _facts(items: pa.Array, relations: dict[str, _Values]) -> Facts:
    """Each value has its column as its type, which keeps the colour Orange apart from the brand."""
    columns = [items, *(found.values for found in relations.values())]
    sizes = [len(column) for column in columns]
    names, (ids,) = numbered(pa.chunked_array(columns))
    types, (type_ids,) = numbered(pa.chunked_array([[ITEM, *relations]]))
    entities, ids = typed(names, types, ids, np.repeat(type_ids, sizes))
    kinds, (kind_ids,) = numbered(pa.chunked_array([list(relations)]))
    heads = ids[np.concatenate([found.rows for found in relations.values()])]
    return Facts(entities, kinds, heads, np.repeat(kind_ids, sizes[1:]), ids[len(items) :])


def _values(column: Column, items: pa.Array) -> _Values:
    if pa.types.is_struct(column.values.type) or pa.types.is_map(column.values.type):
        return _left_out("nested records")
    found = _listed(column) or _plain(column)
    if not len(found.rows):
        return found
    distinct = len(found.values.unique())
    length = pc.mean(pc.count_substring(found.values, " ")).as_py() + 1
    if length >= _PROSE_WORDS or _PROSE.intersection(words(column.name)[-1:]):
        return _left_out("free text")
    if distinct == 1 and len(found.rows) == len(column) > 3:
        return _left_out("the same for every item")
    pairs = pa.table({"item": items.take(found.rows), "value": found.values}).group_by(["item", "value"])
    if distinct > 0.9 * len(pairs.aggregate([])) and (distinct > 20 or distinct == len(found.rows) > 3):
        return _left_out("free text or ids, which items do not share")
    return _Values(found.rows, found.values, f"{found.treatment}, {distinct:,} values")


def _left_out(why: str) -> _Values:
    return _Values(np.empty(0, np.int64), pa.array([], pa.string()), f"left out: {why}")


def _present(rows: np.ndarray, values: pa.Array, treatment: str) -> _Values:
    kept = np.asarray(pc.invert(pc.is_in(pc.utf8_lower(values), _MISSING)))
    return _Values(rows[kept], values.filter(kept), treatment) if kept.any() else _left_out("empty")


def _listed(column: Column) -> _Values | None:
    """The column as lists, if it holds any. A comma parts a list if the parts repeat more than cells."""
    if pa.types.is_nested(column.values.type):
        return _flattened(column, column.values.combine_chunks(), "lists")
    if column.name.endswith("_seq"):
        return _flattened(column, pc.utf8_split_whitespace(column.texts().combine_chunks()), "lists")
    if _is_numeric(column):
        return None
    texts = column.texts().combine_chunks()
    if pc.match_substring_regex(texts, r"^(\[.*\])?$").false_count == 0:
        unquoted = pc.replace_substring_regex(texts, r"""^\[['"]?|['"]?\]$""", "")
        return _flattened(column, pc.split_pattern_regex(unquoted, r"""['"]?, *['"]?"""), "lists")
    for separator in "|;>,/":
        if pc.match_substring(texts, separator).true_count:
            found = _flattened(column, pc.split_pattern(texts, separator), f"lists split at {separator!r}")
            if separator in "|;" or len(found.values.unique()) < len(texts.unique()):
                return found
    return None


def _flattened(column: Column, lists: pa.Array, treatment: str) -> _Values:
    cells = pc.list_flatten(lists)
    if pa.types.is_floating(cells.type) or pa.types.is_nested(cells.type):
        return _left_out("vectors or records")
    texts = Column(column.name, pa.chunked_array([cells]), column.where).texts().fill_null("")
    rows = pc.list_parent_indices(lists).to_numpy()
    return _present(rows, pc.utf8_trim_whitespace(texts).combine_chunks(), treatment)


def _is_numeric(column: Column) -> bool:
    given = len(_present(np.arange(len(column)), column.texts().combine_chunks(), "").rows)
    return not _CODES & set(words(column.name)) and int(np.isfinite(numbers_of(column)).sum()) > 0.9 * given


def _plain(column: Column) -> _Values:
    """Categories as they are; numbers with many values in bins of equal size."""
    if not _is_numeric(column):
        return _present(np.arange(len(column)), column.texts().combine_chunks(), "categories")
    column.refuse_doubtful_points()
    numbers = numbers_of(column)
    rows = np.flatnonzero(np.isfinite(numbers))
    lacking = f", missing or unreadable in {len(column) - len(rows):,} rows" * (len(rows) < len(column))
    distinct, ids = np.unique(numbers[rows], return_inverse=True)
    if len(distinct) <= BINS and 2 * len(distinct) <= len(rows):
        return _Values(rows, pa.array([f"{value:.12g}" for value in distinct]).take(ids), f"numbers{lacking}")
    count = min(BINS, max(2, len(rows) // 2))
    starts = np.unique(np.quantile(ids, np.arange(count) / count, method="higher")).astype(int)
    ranges = zip(distinct[starts], distinct[np.append(starts[1:], len(distinct)) - 1], strict=True)
    names = [f"{low:.12g}" if low == high else f"{low:.12g} to {high:.12g}" for low, high in ranges]
    return _Values(
        rows, pa.array(names).take(np.searchsorted(starts, ids, "right") - 1), f"numbers in bins{lacking}"
    )
