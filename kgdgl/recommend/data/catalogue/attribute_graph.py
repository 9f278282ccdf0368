"""The knowledge graph of a catalogue."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data import format_1
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.numbering import numbered, typed
from kgdgl.data.triples import Facts
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.recommend.data.catalogue.item_tables import ITEM, TITLE, WORD, ItemColumn, ItemTables
from kgdgl.recommend.data.catalogue.values import Values, left_out, values_of
from kgdgl.recommend.data.catalogue.words import shared_words
from kgdgl.tables.roles import Layout, bare, words

logger = logging.getLogger("kgdgl")

_TITLE_WORDS = 12  # a description with more is no title
_USERS = Layout(("user",))

#: A relation's edges: the items, their values' type, the values' names, and which of those each edge has.
type _Edges = tuple[np.ndarray, str, pa.Array, np.ndarray]


def with_title(tables: ItemTables) -> ItemTables:
    """Where no column is called so, the title is a short description, or the first unnamed free text."""
    for name, found in tables.columns.items() if TITLE not in tables.columns else ():
        if found.column.values.type == pa.string() and _may_be_title(found):
            return tables.renamed(name, TITLE)
    return tables


def edgeless(entities: Vocabulary) -> KnowledgeGraph:
    """A graph with nothing to say. It has a relation all the same, since the layers score at least one."""
    return KnowledgeGraph(entities, Vocabulary.of([TITLE]), np.empty((0, 3), np.int32))


def attribute_graph(tables: ItemTables) -> tuple[KnowledgeGraph, dict[str, str]]:
    """The graph, whose items have the type "item", and what was done with each column."""
    notes, texts = dict.fromkeys(tables.keys, "the item"), {}
    relations: dict[str, _Edges] = {}
    for name, found in tables.columns.items():
        if name == TITLE:
            notes[bare(found.column.name)], texts[name] = "the title", found
            continue
        values = _values(found)
        notes[name] = values.treatment
        if values.is_text:
            texts[name] = found
        elif len(values.rows):
            encoded = values.values.dictionary_encode()
            relations[name] = found.items[values.rows], name, encoded.dictionary, encoded.indices.to_numpy()
    if texts and not format_1.IN_FORCE.get():
        vocabulary, pairs = shared_words(texts, len(tables.items))
        for name, rows in pairs.items():
            count = np.count_nonzero(np.bincount(rows[:, 1]))
            notes[bare(texts[name].column.name) if name == TITLE else name] += f", {count:,} words"
            relations |= {name: (rows[:, 0], WORD, vocabulary.names, rows[:, 1])} if count else {}
    for name, note in notes.items():
        logger.info("Catalogue column %s: %s.", name, note)
    return _titled(_graph(tables.items, relations), tables), notes


def _may_be_title(found: ItemColumn) -> bool:
    name, texts = found.column.name, found.column.values
    if not name.isdecimal():
        is_description = words(name)[-1:] == ["description"]
        return is_description and pc.mean(pc.count_substring(texts, " ")).as_py() < _TITLE_WORDS
    values = values_of(found)
    is_worded = pc.mean(pc.match_substring_regex(texts, r"\pL\pL")).as_py() > 0.5
    return values.is_text or (values.is_unique and (is_worded or format_1.IN_FORCE.get()))


def _values(found: ItemColumn) -> Values:
    """A table of tags may say who gave each, and when. That is not about the item."""
    name = found.column.name
    is_about_rows = _USERS.is_header([name]) or "timestamp" in words(name)
    if is_about_rows and np.bincount(found.items).max() > 1 and not format_1.IN_FORCE.get():
        return left_out("about the row, not the item")
    return values_of(found)


def _graph(items: Vocabulary, relations: dict[str, _Edges]) -> KnowledgeGraph:
    """Each value has its column as its type, which keeps the colour Orange apart from the brand."""
    values = {type: names for _, type, names, _ in relations.values()}
    names, ids = numbered(*(pa.chunked_array([part]) for part in (items.names, *values.values())))
    types, (type_ids,) = numbered(pa.chunked_array([[ITEM, *values]]))
    sizes = list(map(len, ids))
    entities, numbers = typed(names, types, np.concatenate(ids), np.repeat(type_ids, sizes))
    if not relations:
        return edgeless(entities)
    of_type = dict(zip([ITEM, *values], np.split(numbers, np.cumsum(sizes)[:-1]), strict=True))
    kinds, (kind_ids,) = numbered(pa.chunked_array([list(relations)]))
    heads = [of_type[ITEM][owners] for owners, *_ in relations.values()]
    tails = [of_type[type][codes] for _, type, _, codes in relations.values()]
    kind_ids = np.repeat(kind_ids, list(map(len, heads)))
    return KnowledgeGraph.from_facts(
        Facts(entities, kinds, np.concatenate(heads), kind_ids, np.concatenate(tails))
    )


def _titled(kg: KnowledgeGraph, tables: ItemTables) -> KnowledgeGraph:
    rows = np.full(len(kg.entities), -1)
    rows[kg.entities.of_type(ITEM)] = np.arange(len(tables.items))  # both are in the order of their names
    titles = tables.titles().take(pa.array(rows, mask=rows < 0))
    return replace(kg, entities=kg.entities.titled(titles))
