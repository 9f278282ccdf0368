"""Who and what the rows of a log name: users, guests, items and their titles."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data import format_1
from kgdgl.data.numbering import numbered
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.tables.column import Column
from kgdgl.tables.spelling import may_hold, other_spellings

_NOBODY = (
    "NA",
    "N/A",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NULL",
    "null",
    "None",
    "\\N",
    "guest",
    "Guest",
    "GUEST",
)
_AGREEMENT = 0.8  # of the rows have their item's title, if the column holds titles


def guest_rows(users: Column) -> np.ndarray:
    """The rows without a user: an empty cell, or a word such as NULL among ids that all have digits."""
    texts = users.texts()
    guests = np.asarray(pc.equal(texts, ""))
    if may_hold(texts, b"N", b"n", b"uest", b"UEST") and not format_1.IN_FORCE.get():
        marked = guests | np.asarray(pc.is_in(texts, pa.array(_NOBODY)))
        if (marked > guests).any() and pc.all(pc.match_substring_regex(texts.filter(~marked), r"\d")).as_py():
            return marked
    return guests


def log_ids(names: pa.ChunkedArray) -> tuple[Vocabulary, np.ndarray]:
    """The distinct names and each row's id. Where a log has both 7 and 7.0, and no 7.5, they are one."""
    found, (ids,) = numbered(names)
    if not may_hold(pa.chunked_array([found.names]), b".0") or format_1.IN_FORCE.get():
        return found, ids
    others = other_spellings(found.names)
    twins = pc.and_(pc.less(others, found.names), pc.is_in(others, found.names))
    if not twins.true_count or pc.match_substring_regex(found.names, r"^\d+\.0*[1-9]\d*$").true_count:
        return found, ids
    merged, (places,) = numbered(pa.chunked_array([pc.if_else(twins, others, found.names)]))
    return merged, places[ids]


def usual_titles(column: Column, items: np.ndarray, count: int) -> pa.Array:
    """The title that most of each item's rows give, or null. A review's title or a buyer's name is none."""
    nothing = pa.nulls(count, pa.string())
    if column.values.type != pa.string() or format_1.IN_FORCE.get():
        return nothing
    titles, (ids,) = numbered(column.values)
    given = np.asarray(pc.not_equal(titles.names, ""))[ids]
    pairs, rows = np.unique(items[given].astype(np.int64) * len(titles) + ids[given], return_counts=True)
    order = np.argsort(rows, kind="stable")
    owners, best, most = pairs[order] // len(titles), np.full(count, -1), np.zeros(count, np.int64)
    best[owners], most[owners] = pairs[order] % len(titles), rows[order]
    # An item's only row agrees with itself, whatever the column holds.
    titled = np.count_nonzero(most)
    if most.sum() - titled < _AGREEMENT * (rows.sum() - titled):
        return nothing
    return titles.names.take(pa.array(best, mask=best < 0))
