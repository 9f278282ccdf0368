"""The catalogue of items, and which entity of the graph each one is."""

import dataclasses
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data import format_1
from kgdgl.data.attributes import Keyed, read_features, read_titles
from kgdgl.data.inheritance import titled_like
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.numbering import numbered
from kgdgl.data.triples import named_graphs
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.catalogue.attribute_graph import attribute_graph, edgeless, with_title
from kgdgl.recommend.data.catalogue.cells import packed
from kgdgl.recommend.data.catalogue.item_tables import ITEM, ItemTables
from kgdgl.recommend.options import InteractionOptions
from kgdgl.tables.column import Source
from kgdgl.tables.folders import data_files, folder_of, path_of, stem, suffix
from kgdgl.tables.reading import read_table
from kgdgl.tables.roles import Columns, Layout, words
from kgdgl.tables.spelling import warn_of_twins

if TYPE_CHECKING:
    from kgdgl.recommend.data.record import Record

logger = logging.getLogger("kgdgl")

_LINKS = Layout(("item", "entity"), ("type",))


@dataclass(frozen=True)
class ItemGraph:
    """entities: [items], -1 for an item that is not in the graph. notes: for the summary.

    dropped: the items that `linked_only` has removed. cells: a catalogue's, packed.
    """

    items: Vocabulary
    kg: KnowledgeGraph
    entities: np.ndarray
    notes: dict[str, Any] = field(default_factory=dict)
    dropped: Vocabulary = field(default_factory=lambda: Vocabulary.of([]))
    cells: np.ndarray | None = None

    @classmethod
    def from_catalogue(cls, sources: Any, used: Vocabulary, options: InteractionOptions) -> Self:
        """From tables of items and the titles that the log gives. With neither, the graph is empty."""
        tables = ItemTables(Vocabulary.of([]), {})
        if sources is not None:
            tables = with_title(ItemTables.read(sources, used, options.columns))
            _require_any(used, tables.items)
        tables = tables.titled_by(used, joining=sources is None or not options.linked_only)
        if not len(tables.items):
            return cls(
                used, edgeless(tables.items), np.full(len(used), -1, np.int32), {"catalogue_columns": {}}
            )
        kg, notes = attribute_graph(tables)
        cells = None if format_1.IN_FORCE.get() else packed(tables)
        items = _with_listed(used, kg.entities.names.take(kg.entities.of_type(ITEM)))
        return cls(items, kg, kg.entities.ids(items.names, ITEM), {"catalogue_columns": notes}, cells=cells)

    @classmethod
    def from_links(cls, source: Source, used: Vocabulary, kg: KnowledgeGraph, columns: Columns) -> Self:
        table = read_table(source, _LINKS.choosing(columns, used))
        names = table["item"].names()
        table["item"].refuse_summaries(used.has_any)
        items = _with_listed(used, names.combine_chunks())
        ids, targets = items.ids(names), table["entity"].texts()
        types = table["type"].texts() if "type" in table else None
        found = kg.entities.ids(targets, types, table["entity"].where)
        entities = np.full(len(items), -1, np.int32)
        entities[ids[found >= 0][::-1]] = found[found >= 0][::-1]
        table["item"].refuse(
            (found >= 0) & (entities[ids] != found), "{value} has a second entity. Keep one."
        )
        if lost := np.count_nonzero((found < 0) & np.asarray(pc.not_equal(targets, ""))):
            logger.warning("%s: %d links lead to entities that are not in the graph.", table.origin, lost)
        return cls(items, kg, entities, {"links_to_missing_entities": int(lost)})

    @classmethod
    def by_name(cls, used: Vocabulary, kg: KnowledgeGraph) -> Self:
        """An item is the entity of its name; where there are types, of the type that has the most items."""
        types: tuple[str | None, ...] = kg.entities.types or (None,)
        found = [kg.entities.ids(used.names, type) for type in types]
        entities = max(found, key=lambda ids: np.count_nonzero(ids >= 0))
        if (
            kg.entities.types
            and (missed := np.flatnonzero((entities < 0) & (sum(ids >= 0 for ids in found) == 1))).size
        ):
            entities[missed] = np.max(found, axis=0)[missed]
        return cls(used, kg, entities)

    @property
    def nodes(self) -> np.ndarray:
        """Each item's entity. Those without one are numbered after the entities."""
        unlinked = self.entities < 0
        extra = len(self.kg.entities) + np.cumsum(unlinked) - 1
        return np.where(unlinked, extra, self.entities).astype(np.int32)

    def linked_only(self) -> Self:
        linked = self.entities >= 0
        kept, dropped = (Vocabulary(self.items.names.filter(rows)) for rows in (linked, ~linked))
        return dataclasses.replace(self, items=kept, entities=self.entities[linked], dropped=dropped)

    def titled(self, source: "Source | None", columns: Columns, earlier: "Record | None") -> Self:
        """With a table's titles, or else the `earlier` model's. An item and its entity share theirs."""
        items, entities = self.items, self.kg.entities
        if source is not None:
            table = read_titles(source, self._all_names(), columns)
            item_ids, entity_ids = self._described(table)
            items = items.titled(table.titles(item_ids, len(items)))
            entities = entities.titled(table.titles(entity_ids, len(entities)))
        if entities.titles is not None:
            inherited = entities.titles.take(pa.array(self.entities, mask=self.entities < 0))
            items = items.titled(inherited if items.titles is None else pc.coalesce(items.titles, inherited))
        if earlier:
            items, entities = titled_like(items, earlier.items), titled_like(entities, earlier.entities)
        return dataclasses.replace(self, items=items, kg=dataclasses.replace(self.kg, entities=entities))

    def features(self, source: "Source | None", columns: Columns) -> tuple[KnowledgeGraph, np.ndarray | None]:
        """The graph, and a vector for each entity, then for each item without one."""
        if (source := self.kg.features_or(source)) is None:
            return self.kg, None
        table = read_features(source, self._all_names(), columns)
        item_ids, entity_ids = self._described(table)
        ids = np.where(item_ids >= 0, self.nodes[item_ids], entity_ids)
        return table.featured(self.kg, ids, len(self.kg.entities) + int((self.entities < 0).sum()))

    def _all_names(self) -> Vocabulary:
        return _union(self.items, self.kg.entities.names)

    def _described(self, table: Keyed) -> tuple[np.ndarray, np.ndarray]:
        """The item and the entity of each row, or -1.

        Where an item and an unrelated entity have one name, the whole table speaks of one or the other.
        """
        table.matched(self._all_names())
        item_ids = table.ids(self.items)
        through_items = np.where(item_ids >= 0, self.entities[item_ids], -1)
        if "catalogue_columns" in self.notes:
            return item_ids, through_items
        if not self._names_clash():
            return item_ids, np.where(item_ids >= 0, through_items, table.ids(self.kg.entities))
        if self._is_about_entities(table, item_ids):
            return np.full_like(item_ids, -1), table.ids(self.kg.entities)
        return item_ids, through_items

    def _names_clash(self) -> bool:
        namesakes = self.kg.entities.names
        if len(namesakes.unique()) < len(namesakes) or (self.dropped.ids(namesakes) >= 0).any():
            return True
        items = self.items.ids(namesakes)
        return bool(((items >= 0) & (self.entities[items] != np.arange(len(items)))).any())

    def _is_about_entities(self, table: Keyed, item_ids: np.ndarray) -> bool:
        """Its columns' names tell, or else which it has more of."""
        key = table.table["key"]
        if "item" in words(key.name):
            return False
        if {"entity", "node"} & set(words(key.name)) or ("type" in table.table and self.kg.entities.types):
            return True
        entities = np.asarray(pc.is_in(key.texts(), value_set=self.kg.entities.names))
        return bool(entities.sum() > (item_ids >= 0).sum() + (table.ids(self.dropped) >= 0).sum())


def links_beside(*sources: Any) -> Path | None:
    """The file of links in a folder that was given for the graph or the interactions."""
    for folder in filter(None, map(folder_of, sources)):
        if found := _link_files(folder):
            logger.info("Items are linked to entities by %s.", found[0])
            return found[0]
    for path in filter(None, map(path_of, sources[:1])):
        for unused in _link_files(path.parent)[:1]:
            logger.warning("Items are matched to entities by name. To use %s, give it as --links.", unused)
    return None


def graph_beside(triples: Any, interactions: Any) -> Any:
    """Where one folder has both, as in the KGAT sets, its train file is not the graph's."""
    folder = folder_of(triples)
    named = named_graphs(folder) if folder and folder == folder_of(interactions) else []
    return named[0] if len(named) == 1 else triples


def earlier_links(earlier: "Record") -> pa.Table | None:
    """A model's links, unless matching by name would give the same items and entities."""
    linked = np.flatnonzero((entities := earlier.item_entities.numpy()) >= 0)
    items, names = earlier.items.names.take(linked), earlier.entities.names.take(entities[linked])
    if items.equals(names) and earlier.known.counts(len(earlier.items)).all():
        return None
    logger.info("Items are linked to entities as in the earlier model. To link new ones, give --links.")
    types = {"type": earlier.entities.types_of(entities[linked])} if earlier.entities.types else {}
    return pa.table({"item": items, "entity": names, **types})


def _link_files(folder: Path) -> list[Path]:
    return [
        path
        for path in data_files(folder)
        if suffix(path) == ".link" or stem(path) in ("links", "item_index2entity_id")
    ]


def _require_any(used: Vocabulary, listed: Vocabulary) -> None:
    if (listed.ids(used.names) < 0).all():
        raise InputError(
            f"No item of the interactions is in the catalogue. They have names such as "
            f"{used.names[:3].to_pylist()}, and it has {listed.names[:3].to_pylist()}. "
            "Check that the files use the same ids."
        )


def _with_listed(used: Vocabulary, listed: pa.Array) -> Vocabulary:
    items = titled_like(_union(used, used.respelled(pa.chunked_array([listed])).combine_chunks()), used)
    if len(items) > len(used):
        warn_of_twins(items.names)
    return items


def _union(first: Vocabulary, names: pa.Array) -> Vocabulary:
    return numbered(pa.chunked_array([first.names, names]))[0]
