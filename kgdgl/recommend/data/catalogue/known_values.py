"""Today's cells as the entities that training made of such cells.

One row says little of how its column is written, so the model's own entities say how to read it.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.vocabulary import Vocabulary
from kgdgl.recommend.data.catalogue.cells import cells_of
from kgdgl.recommend.data.catalogue.item_tables import ItemColumn
from kgdgl.recommend.data.catalogue.lists import parts_of, unbracketed
from kgdgl.recommend.data.catalogue.numbers import holds_codes, numbers_of
from kgdgl.recommend.data.catalogue.values import BINS
from kgdgl.tables.column import NUMBER


def known_values(found: ItemColumn, values: Vocabulary) -> np.ndarray:
    """Pairs of item and value, [n, 2], for those of the column's values that are among `values`."""
    if (cells := cells_of(found, found.column.name)) is None:
        return np.empty((0, 2), np.int32)
    if (bins := _bins(values)) is not None and not holds_codes(cells.column):
        return _binned(cells, bins)
    texts, items, pairs = cells.column.values.combine_chunks(), cells.items, []
    for separator in ("[", *"|;>,/", None):  # what is still unknown is split a little further each time
        ids = _ids(texts, values)
        pairs.append(np.stack([items, ids], 1)[ids >= 0])
        texts, items = texts.filter(ids < 0), items[ids < 0]
        if separator and len(texts):
            rows, texts = parts_of(_split(texts, separator))
            items = items[rows]
    return np.concatenate(pairs)


def _split(texts: pa.Array, separator: str) -> pa.Array:
    if separator != "[":
        return pc.split_pattern(texts, separator)
    return pc.if_else(pc.starts_with(texts, "["), unbracketed(texts), pc.split_pattern(texts, "\0"))


def _ids(texts: pa.Array, values: Vocabulary) -> np.ndarray:
    """A value that is not there as it is written may be there in another case."""
    ids = values.ids(texts).copy()
    missed = np.flatnonzero(ids < 0)
    ids[missed] = Vocabulary(pc.utf8_lower(values.names)).ids(pc.utf8_lower(texts.take(missed)))
    return ids


def _bins(values: Vocabulary) -> np.ndarray | None:
    """[values, 2], the lowest and the highest number of each, if they are numbers or ranges of them."""
    if not 0 < len(values) <= BINS:
        return None
    ends = [name.split(" to ") for name in values.names.to_pylist()]
    if not all(re.match(NUMBER, end) for pair in ends for end in pair):
        return None
    return np.array([[float(pair[0]), float(pair[-1])] for pair in ends])


def _binned(cells: ItemColumn, bins: np.ndarray) -> np.ndarray:
    """A number outside every bin takes the nearest."""
    cells.column.refuse_doubtful_points()
    numbers, order = numbers_of(cells.column), np.argsort(bins[:, 0])
    borders = (bins[order[:-1], 1] + bins[order[1:], 0]) / 2
    return np.stack([cells.items, order[np.searchsorted(borders, numbers)]], 1)[np.isfinite(numbers)]
