"""Tables that attach a title or a vector to each name."""

import dataclasses
import logging
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.feature_ranges import FeatureRanges
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.tables.column import Column, Source
from kgdgl.tables.reading import Table, read_table
from kgdgl.tables.roles import Columns, Layout

logger = logging.getLogger("kgdgl")

_TITLES = Layout(("key", "title"), ("type",), wide=True)
_FEATURES = Layout(("key",), ("type",), wide=True)
_NUMERIC = r"(?i)^(\[.*|[-+.\d][-+.,;e\d ]*|true|false|yes|no)$"
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Keyed:
    """A table whose rows each describe one name."""

    table: Table

    def ids(self, vocabulary: Vocabulary) -> np.ndarray:
        types = self.table["type"].texts() if "type" in self.table else None
        return vocabulary.ids(self.table["key"].names(), types, self.table["key"].where)

    def matched(self, vocabulary: Vocabulary) -> np.ndarray:
        """`ids`, of which at least one must be known."""
        ids = self.ids(vocabulary)
        if (ids < 0).all():
            key = self.table["key"]
            raise InputError(
                f"{self.table.origin}: the column {key.name} has {key.texts()[:3].to_pylist()}, but the "
                f"data has names such as {vocabulary.names[:3].to_pylist()}. "
                "Choose the column with --columns key=NAME."
            )
        return ids

    def titles(self, ids: np.ndarray, count: int) -> pa.Array:
        """The title of each of `count` ids, or null. ids: the id of each row. The first title given wins."""
        titles = self.table["title"].texts().combine_chunks()
        given = np.flatnonzero((ids >= 0) & np.asarray(pc.not_equal(titles, "")))[::-1]
        rows = np.full(count, -1)
        rows[ids[given]] = given
        return titles.take(pa.array(rows, mask=rows < 0))

    def featured(self, kg: KnowledgeGraph, ids: np.ndarray, count: int) -> tuple[KnowledgeGraph, np.ndarray]:
        """`kg` with its feature columns' names, and float32 [count, F], NaN for an id without a row."""
        columns = [column for column in self.table.others if not _is_text(column)]
        columns = _in_order(columns, kg.entities.feature_columns if self.table.named else ())
        names = tuple(column.name for column in columns if self.table.named)
        entities = dataclasses.replace(kg.entities, feature_columns=names)
        return dataclasses.replace(kg, entities=entities), self._vectors(columns, ids, count)

    def _vectors(self, columns: list[Column], ids: np.ndarray, count: int) -> np.ndarray:
        if not columns:
            raise InputError(
                f"{self.table.origin} has names but no numbers. Add a column for each dimension."
            )
        if (ids < 0).all():
            raise InputError(f"{self.table.origin} describes no item. Give their ids in its first column.")
        known = np.unique(ids, return_index=True)[1][int(ids.min() < 0) :]
        values = np.hstack([_numbers(column) for column in columns])
        values = FeatureRanges.of(values, known).narrowed(values)
        # The last row takes the unknown names.
        vectors = np.full((count + 1, values.shape[1]), np.nan, np.float32)
        vectors[ids[::-1]] = values[::-1]
        differs = (ids >= 0) & (vectors[ids] != values).any(1)
        self.table["key"].refuse(differs, "{value} has a second, different vector. Keep one.")
        logger.info(
            "%s gives vectors to %d of %d names.", self.table.origin, len(np.unique(ids[ids >= 0])), count
        )
        return vectors[:-1]


def read_titles(source: Source, known: Vocabulary, columns: Columns) -> Keyed:
    return Keyed(read_table(source, _TITLES.choosing(columns, known)))


def read_features(source: Source, known: Vocabulary, columns: Columns) -> Keyed:
    return Keyed(read_table(source, _FEATURES.choosing(columns, known)))


def with_titles(kg: KnowledgeGraph, source: "Source | None", columns: Columns) -> KnowledgeGraph:
    """A row that names no entity may give a relation its title."""
    if source is None:
        return kg
    table = read_titles(source, kg.entities, columns)
    entities = table.matched(kg.entities)
    relations = np.where(entities < 0, table.ids(kg.relations), -1)
    return dataclasses.replace(
        kg,
        entities=kg.entities.titled(table.titles(entities, len(kg.entities))),
        relations=kg.relations.titled(table.titles(relations, len(kg.relations))),
    )


def with_features(
    kg: KnowledgeGraph, source: "Source | None", columns: Columns, without: str | None = None
) -> tuple[KnowledgeGraph, np.ndarray | None]:
    """without: the name of the column of labels, which one table may hold beside the features."""
    if (source := kg.features_or(source)) is None:
        return kg, None
    table = read_features(source, kg.entities, columns)
    if table.table.named and any(column.name == without for column in table.table.others):
        logger.warning("The column %s holds the labels, so it is no feature.", without)
        table.table.others = [column for column in table.table.others if column.name != without]
    return table.featured(kg, table.matched(kg.entities), len(kg.entities))


def _in_order(columns: list[Column], earlier: tuple[str, ...]) -> list[Column]:
    """A column with one of the `earlier` names takes that one's place, and the others fill the gaps."""
    places = {name: place for place, name in enumerate(earlier[: len(columns)])}
    kept = {places[column.name]: column for column in columns if column.name in places}
    others = (column for column in columns if kept.get(places.get(column.name, -1)) is not column)
    return [kept[place] if place in kept else next(others) for place in range(len(columns))]


def _is_text(column: Column) -> bool:
    """Whether no cell starts like a number or a list, as in a column of titles."""
    if column.values.type != pa.string() or pc.any(pc.match_substring_regex(column.values, _NUMERIC)).as_py():
        return False
    logger.info("The column %s holds text, so it is no feature.", column.name)
    return True


def _numbers(column: Column) -> np.ndarray:
    """float64 [rows, width], from a number, a list of numbers or a string of bits in each cell."""
    first = column.values[0].as_py()
    if isinstance(first, str) and re.fullmatch("[01]{16,}", first):
        column = dataclasses.replace(column, values=pc.replace_substring_regex(column.values, "(.)", r"\1 "))
    elif not isinstance(first, list) and not re.search(r"^\[|\d[,;]? +[-+.\d]|(\d[,;].*){2}", str(first)):
        return _bounded(column)[:, None]
    return column.matrix(_bounded)


def _bounded(column: Column) -> np.ndarray:
    numbers = column.numbers()
    column.refuse(abs(numbers) > _LARGEST, "{value} is too large for a feature. Scale the column.")
    return numbers
