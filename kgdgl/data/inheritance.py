"""Types and titles that new facts take over from an earlier model's names."""

import dataclasses

import numpy as np
import pyarrow as pa

from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.lookups import ids_in_facts
from kgdgl.data.numbering import numbered, typed
from kgdgl.data.triples import UNTYPED, Facts
from kgdgl.data.vocabulary import Vocabulary


def described_like(kg: KnowledgeGraph, entities: Vocabulary, relations: Vocabulary) -> KnowledgeGraph:
    """`kg` with the earlier types, if it has none, and the earlier titles wherever it has none."""
    if entities.types and not kg.entities.types:
        kg = described_like(_typed_like(kg, entities, relations), kg.entities, kg.relations)
    return dataclasses.replace(
        kg, entities=titled_like(kg.entities, entities), relations=titled_like(kg.relations, relations)
    )


def titled_like(names: Vocabulary, earlier: Vocabulary) -> Vocabulary:
    """`names` with the earlier title of each that has none, and the earlier order of feature columns."""
    names = dataclasses.replace(names, feature_columns=earlier.feature_columns)
    if earlier.titles is None:
        return names
    rows = earlier.positions_of(names)
    inherited = dataclasses.replace(names, titles=earlier.titles.take(pa.array(rows, mask=rows < 0)))
    return inherited if names.titles is None else inherited.titled(names.titles)


def features_like(names: Vocabulary, earlier: Vocabulary, features: np.ndarray) -> np.ndarray:
    """The earlier row of each of `names`, and NaN for a new one."""
    rows = earlier.positions_of(names)
    return np.where(rows[:, None] >= 0, features[rows], np.float32("nan"))


def _typed_like(kg: KnowledgeGraph, entities: Vocabulary, relations: Vocabulary) -> KnowledgeGraph:
    """A known name keeps its type. A new one takes the type that its relations take at that end."""
    assert entities.type_ids is not None
    rows = ids_in_facts(Facts(kg.entities, kg.relations, *kg.triples.T), entities, relations)
    ends, known = kg.triples[:, ::2], rows[:, ::2] >= 0
    usual = np.full(ends.shape, -1) if relations.signatures is None else relations.signatures[rows[:, 1]]
    own, implied = entities.type_ids[rows[:, ::2]], np.where(rows[:, 1:2] >= 0, usual, -1)
    codes = np.where(known, own, implied)
    # An end whose type is open takes the one that its name has in another fact.
    by_name = np.full(len(kg.entities), -1)
    np.maximum.at(by_name, ends, codes)
    loners = np.flatnonzero(np.bincount(ends.ravel(), minlength=len(kg.entities)) == 0)
    found = entities.ids(kg.entities.names.take(loners))
    by_name[loners] = np.where(found >= 0, entities.type_ids[found], -1)
    ids = np.concatenate([ends.ravel(), loners])
    codes = np.concatenate([np.where(codes >= 0, codes, by_name[ends]).ravel(), by_name[loners]])
    types, (type_ids,) = numbered(pa.chunked_array([[*entities.types, UNTYPED]]))
    names, ids = typed(kg.entities, types, ids, type_ids[codes])
    heads, tails = ids[: ends.size].reshape(-1, 2).T
    facts = Facts(names, kg.relations, heads, kg.triples[:, 1], tails)
    return dataclasses.replace(
        KnowledgeGraph.from_facts(facts, kg.origin), duplicates=kg.duplicates, origin=kg.origin
    )
