"""Finding names by their titles."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.tables.spelling import spelled

NOBODY, SEVERAL = -1, -2


@dataclass(frozen=True)
class Titles:
    """texts: [N], spelled as names are. type_ids: [N], or None. A search reads them all once."""

    texts: pa.ChunkedArray
    types: tuple[str, ...]
    type_ids: np.ndarray | None

    @classmethod
    def of(cls, titles: pa.Array, types: tuple[str, ...], type_ids: np.ndarray | None) -> "Titles":
        return cls(spelled(pa.chunked_array([titles.fill_null("")])), types, type_ids)

    def holders(self, title: str) -> np.ndarray:
        """The ids that have a title, or a "type::title"."""
        found = np.flatnonzero(pc.equal(self.texts, title or None).fill_null(False))
        type, _, bare = title.partition("::")
        if len(found) or not bare or type not in self.types or self.type_ids is None:
            return found
        found = self.holders(bare)
        return found[self.type_ids[found] == self.types.index(type)]

    def ids(self, titles: pa.ChunkedArray, codes: np.ndarray) -> np.ndarray:
        """Each title's one holder, or NOBODY or SEVERAL. codes: a type id, or len(types) for any."""
        found = self._ids(titles, codes)
        rows = np.flatnonzero((found == NOBODY) & np.asarray(pc.match_substring(titles, "::"), bool))
        if len(rows) and self.types:
            parts = pc.split_pattern(titles.take(rows), "::", max_splits=1)
            named = pc.index_in(pc.list_element(parts, 0), value_set=pa.array(self.types)).fill_null(-1)
            found[rows] = self._ids(pc.list_element(parts, 1), named.to_numpy())
        return found

    def _ids(self, titles: pa.ChunkedArray, codes: np.ndarray) -> np.ndarray:
        distinct, width = titles.filter(pc.not_equal(titles, "")).unique(), len(self.types) + 1
        held, asked = (
            pc.index_in(texts, value_set=distinct).fill_null(-1).to_numpy().astype(np.int64)
            for texts in (self.texts, titles)
        )
        owners = np.flatnonzero(held >= 0)
        if not len(owners):
            return np.full(len(titles), NOBODY)
        keys = held[owners] * width + len(self.types)
        if self.type_ids is not None:
            keys = np.concatenate([keys, held[owners] * width + self.type_ids[owners]])
        keys, first, counts = np.unique(keys, return_index=True, return_counts=True)
        wanted = np.where(codes >= 0, asked * width + codes, -1)
        places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        sole = np.where(counts == 1, owners[first % len(owners)], SEVERAL)
        return np.where(keys[places] == wanted, sole[places], NOBODY)
