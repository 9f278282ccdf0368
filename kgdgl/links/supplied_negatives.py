"""Test triples that come with their own wrong answers, as in the Open Graph Benchmark."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa

from kgdgl.data.lookups import triples_in
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.triples import TRIPLES
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.tables.column import Column
from kgdgl.tables.reading import Table, read_table

_NEGATIVES = dataclasses.replace(TRIPLES, optional=(*TRIPLES.optional, "head_neg", "tail_neg"))


def read_negatives(
    source: Any, entities: Vocabulary, relations: Vocabulary, options: ReadingOptions
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The triples [n, 3], and the wrong heads and wrong tails [n, m] of each. An unknown name is -1.

    source: OGB's dict of arrays, an .npz file of it, or a table whose head_neg and tail_neg cells are
    lists. Ids are the entities' names; with types, a negative has the type of the entity that it replaces.
    """
    table = read_table(source, _NEGATIVES.choosing(options.columns))
    if not table.rows or not table.keys() & {"head_neg", "tail_neg"}:
        raise InputError(f"{table.origin} has no negatives. Add head_neg, tail_neg or both.")
    triples = triples_in(table, entities, relations).ids
    heads, tails = (
        _ids(table, end, triples[:, position], entities) for end, position in (("head", 0), ("tail", 2))
    )
    return triples, heads, tails


def _ids(table: Table, end: str, replaced: np.ndarray, entities: Vocabulary) -> np.ndarray | None:
    if f"{end}_neg" not in table:
        return None
    names: list[pa.ChunkedArray] = []

    def codes(cells: Column) -> np.ndarray:
        """There are hundreds of negatives a row, so only the distinct ones are turned into names."""
        encoded = cells.values.dictionary_encode(null_encoding="encode").combine_chunks()
        names.append(
            Column(cells.name, pa.chunked_array([encoded.dictionary]), lambda _: table.origin).names()
        )
        return encoded.indices.to_numpy()

    coded = table[f"{end}_neg"].matrix(codes)
    if entities.type_ids is None:
        return entities.meant(names[0])[coded]
    ids = np.full(coded.shape, -1, np.int32)
    for code, type in enumerate(entities.types):
        if (rows := (replaced >= 0) & (entities.type_ids[replaced] == code)).any():
            ids[rows] = entities.meant(names[0], type)[coded[rows]]
    return ids
