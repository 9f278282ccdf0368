"""A trained model's names and graph, brought up to date with today's catalogue."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kgdgl.data.numbering import distinct_rows, keys
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.catalogue.attribute_graph import with_title
from kgdgl.recommend.data.catalogue.cells import Cells, packed
from kgdgl.recommend.data.catalogue.item_tables import TITLE, WORD, ItemColumn, ItemTables
from kgdgl.recommend.data.catalogue.known_values import known_values
from kgdgl.recommend.data.catalogue.lists import is_given
from kgdgl.recommend.data.catalogue.words import known_words
from kgdgl.recommend.data.record import Record
from kgdgl.tables.roles import Columns, words

logger = logging.getLogger("kgdgl")


@dataclass(frozen=True, eq=False)
class Today:
    """record: with the new items after the others. moved: the id that each earlier node has in it.

    changed: the items that are new or have other edges, sorted.
    """

    record: Record
    moved: np.ndarray
    changed: np.ndarray

    @classmethod
    def read(cls, sources: Any, record: Record, columns: Columns) -> Self:
        """A column that the tables lack, or a cell that they leave empty, stays as it was in training."""
        tables = _matched(ItemTables.read(sources, record.items, columns), record)
        items, listed = _with_items(record.items, tables)
        entities, moved, item_entities = _with_entities(record, items, listed)
        triples = record.triples.numpy().copy()
        triples[:, ::2] = moved[triples[:, ::2]]
        triples, altered = _with_edges(triples, tables, item_entities[listed], entities, record.relations)
        changed = np.isin(item_entities, altered) | (np.arange(len(items)) >= len(record.items))
        _say(items, len(record.items), listed, np.isin(item_entities, triples[:, ::2]))
        nodes = np.append(np.arange(len(record.items)), moved + len(items))
        today = replace(
            record.with_new_items(items),
            features=_spread(record.features, nodes, len(items) + len(entities)),
            entities=entities,
            triples=torch.from_numpy(triples),
            item_entities=torch.from_numpy(item_entities),
            catalogues=(*record.catalogues, torch.from_numpy(packed(tables))),
            stock=torch.from_numpy(np.unique(listed)),
            first_new=record.first_new or len(record.items),
        )
        return cls(today, nodes, np.flatnonzero(changed))


def _matched(tables: ItemTables, record: Record) -> ItemTables:
    """The columns under the names of the model's relations. The one that gave it titles does so again."""
    names = {name: name for name in record.relations.names.to_pylist()}
    for held in record.catalogues[:1]:
        names |= {alias: name for alias, name in Cells(held.numpy()).names.items() if name == TITLE}
    known = {tuple(words(alias)): name for alias, name in names.items()}
    for name in list(tables.columns):
        if (own := known.get(tuple(words(name)), name)) not in tables.columns:
            tables = tables.renamed(name, own)
    others = {
        name: found for name, found in tables.columns.items() if name == TITLE or name not in known.values()
    }
    titled = with_title(replace(tables, columns=others))
    for name in others.keys() - titled.columns.keys():
        tables = tables.renamed(name, TITLE)
    seen = {*known.values(), TITLE}.union(*(Cells(held.numpy()).names for held in record.catalogues[:1]))
    if unseen := [name for name in tables.columns if name not in seen]:
        logger.info("Training had no column %s, which can only filter.", " or ".join(map(repr, unseen[:10])))
    return tables


def _with_items(earlier: Vocabulary, tables: ItemTables) -> tuple[Vocabulary, np.ndarray]:
    """The items with today's titles, and the id of each that the tables list."""
    listed = earlier.ids(tables.items.names).copy()
    new = tables.items.names.filter(listed < 0)
    listed[listed < 0] = len(earlier) + np.arange(len(new))
    items = _inserted(earlier, len(earlier), new)
    rows = np.full(len(items), -1)
    rows[listed] = np.arange(len(listed))
    return items.titled(tables.titles().take(pa.array(rows, mask=rows < 0))), listed


def _with_entities(
    record: Record, items: Vocabulary, listed: np.ndarray
) -> tuple[Vocabulary, np.ndarray, np.ndarray]:
    """The entities with one for each listed item, the new id of each earlier one, and each item's.

    Where the items are the entities of their names, a new item may be one that the graph has.
    """
    entities, earlier = record.entities, record.item_entities.numpy()
    linked = np.flatnonzero(earlier >= 0)
    type = entities.type_of(int(earlier[linked[0]])) if len(linked) else None
    own = np.append(earlier, np.full(len(items) - len(earlier), -1, np.int32))
    lacking = listed[own[listed] < 0]
    if entities.names.take(earlier[linked[:100]]).equals(items.names.take(linked[:100])):
        own[lacking] = entities.ids(items.names.take(lacking), type)
        lacking = lacking[own[lacking] < 0]
    end = len(entities) if type is None else int(entities.of_type(type)[-1]) + 1
    moved = np.arange(len(entities), dtype=np.int32)
    moved[end:] += len(lacking)
    own[own >= end] += len(lacking)
    own[lacking] = end + np.arange(len(lacking))
    return _inserted(entities, end, items.names.take(lacking)), moved, own


def _inserted(names: Vocabulary, place: int, new: pa.Array) -> Vocabulary:
    """`new` take the type of the name before `place`."""
    if not len(new):
        return names

    def spliced(old: pa.Array | None, part: pa.Array) -> pa.Array | None:
        return None if old is None else pa.concat_arrays([old[:place], part, old[place:]])

    types = names.type_ids
    return replace(
        names,
        names=spliced(names.names, new),
        titles=spliced(names.titles, pa.nulls(len(new), pa.string())),
        type_ids=None if types is None else np.insert(types, place, np.full(len(new), types[place - 1])),
        sorted_ids=None,
    )


def _spread(features: Tensor | None, rows: np.ndarray, count: int) -> Tensor | None:
    """A new node has features of 0, as one without a row had in training."""
    if features is None:
        return None
    return features.new_zeros(count, features.shape[1]).index_put_((torch.from_numpy(rows),), features)


def _with_edges(
    triples: np.ndarray, tables: ItemTables, heads: np.ndarray, entities: Vocabulary, relations: Vocabulary
) -> tuple[np.ndarray, np.ndarray]:
    """The triples with today's, and the entities whose edges that changes. heads: the listed items' own."""
    kept, added, altered = np.ones(len(triples), bool), [], [np.empty(0, np.int64)]
    for relation, name in enumerate(relations.names.to_pylist()):
        rows = np.flatnonzero(triples[:, 1] == relation) if name in tables.columns else np.empty(0, int)
        if not len(rows):
            continue
        found, size = tables.columns[name], len(entities)
        pairs = _pairs(found, np.flatnonzero(np.bincount(triples[rows, 2])), entities)
        pairs = distinct_rows([heads[pairs[:, 0]], pairs[:, 1]], (size, size))
        rows = rows[np.isin(triples[rows, 0], heads[_filled_in(found)])]
        before, after = (keys(list(part.T), (size, size)) for part in (triples[rows, ::2], pairs))
        altered.append(np.setxor1d(before, after, assume_unique=True) // size)
        kept[rows] = False
        added.append(np.insert(pairs, 1, relation, axis=1))
    return np.concatenate([triples[kept], *added]), np.concatenate(altered)


def _pairs(found: ItemColumn, tails: np.ndarray, entities: Vocabulary) -> np.ndarray:
    """[n, 2] of listed item and entity. tails: the entities that the column's relation leads to."""
    if is_text := entities.type_of(int(tails[0])) == WORD and not pa.types.is_nested(
        found.column.values.type
    ):
        tails = entities.of_type(WORD)
    pairs = (known_words if is_text else known_values)(found, Vocabulary(entities.names.take(tails)))
    return np.stack([pairs[:, 0], tails[pairs[:, 1]]], 1)


def _filled_in(found: ItemColumn) -> np.ndarray:
    """The listed items that have something in the column."""
    cells = found.column.values
    if pa.types.is_nested(cells.type):
        return found.items[np.asarray(cells.is_valid())]
    return found.items[is_given(found.column.texts().combine_chunks())]


def _say(items: Vocabulary, earlier: int, listed: np.ndarray, joined: np.ndarray) -> None:
    """joined: whether each item has an edge."""
    new = listed[listed >= earlier]
    logger.info("Today's catalogue: items %s; new items %s.", f"{len(listed):,}", f"{len(new):,}")
    lost = new[~joined[new]]
    if len(lost) == len(listed):
        raise InputError(
            f"The model knows no item of today's catalogue, such as {items.names_of(lost[:3]).tolist()}, and "
            f"none of their values or words. Its own have names such as {items.names[:3].to_pylist()}. "
            "Check the ids, and give the columns that it was trained with."
        )
    if len(lost):
        logger.warning(
            "%s new items, such as %r, have no value or word that the model knows, so all score alike.",
            *(f"{len(lost):,}", items.names[lost[0]].as_py()),
        )
