"""Whether a first row without the usual column names is a header or data."""

import logging
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.errors import InputError
from kgdgl.tables.grid import Grid
from kgdgl.tables.roles import Layout, bare, is_unmistakable, sounds_like_a_column

logger = logging.getLogger("kgdgl")

_SAMPLE = 20_000
_ENOUGH = 20  # rows needed before a first row can stand out
_NUMBER_OR_DATE = r"^[-+]?[\d.][-+\d.,:/ eETZ]*$"
_WORDS = re.compile(r"(#? ?:?[^\W\d]([^\W\d]|[ .()#:-])*((?<=\D{3})\d)?)?")  # node1, but not Q42


def with_header(grid: Grid, layout: Layout) -> Grid:
    """The grid with its first row as the header, if that is what it is. A doubtful row raises."""
    untold = grid.header is None and len(grid) > 1 and all(cells.type == pa.string() for cells in grid.cells)
    if not untold or not _is_header(grid.first_row(), grid, layout):
        return grid
    logger.info("%s: the first row, %s, is read as the header.", grid.origin, grid.first_row()[:8])
    return grid.promoted()


def _is_header(first: list[str], grid: Grid, layout: Layout) -> bool:
    """Words that no other row holds are a header, given one more sign."""
    telling = first[:1] if layout.headed else first
    if layout.knows(telling[:3], titles=True):
        return False
    if len(first) > len(layout.required) and first == ["", *map(str, range(len(first) - 1))]:
        return True  # as pandas writes a frame without names
    wordy = all(_WORDS.fullmatch(bare(cell)) for cell in telling)
    if layout.headed or not wordy or _recurs(first, grid):
        return layout.headed and wordy
    body = [cells[1:_SAMPLE] for cells in grid.cells]
    if any(_holds_numbers(cells) for cells, name in zip(body, first, strict=True) if name):
        return True
    if layout.known is not None:
        return any(map(sounds_like_a_column, first)) or (len(first) > 1 and _all_share(body[1:]))
    usual = sum(is_unmistakable(first[columns[0]]) for columns in layout.candidates(first).values())
    stands_out = _all_share(body)
    if stands_out and not usual and not layout.positions and all(first):
        named = ",".join(f"{role}={name}" for role, name in zip(layout.required, first, strict=False))
        raise InputError(
            f"{grid.column(0).where(0)}: {first} may be a header or data; no other row has these values. "
            f"If it is a header, give --columns {named}. If it is data, give --columns {layout.in_order}."
        )
    return 2 * usual >= len(layout.required) or (usual > 0 and stands_out)


def _holds_numbers(cells: pa.ChunkedArray) -> bool:
    given = cells.filter(pc.not_equal(cells, ""))
    return len(given) >= 2 and pc.all(pc.match_substring_regex(given, _NUMBER_OR_DATE)).as_py()


def _recurs(first: list[str], grid: Grid) -> bool:
    """Whether any value of the first row is data further down. The nearest rows usually settle it."""
    values = pa.array(filter(None, first), pa.string())
    parts = (cells[rows] for rows in (slice(1, _SAMPLE), slice(_SAMPLE, None)) for cells in grid.cells)
    return any(pc.any(pc.is_in(part, value_set=values)).as_py() for part in parts)


def _all_share(body: list[pa.ChunkedArray]) -> bool:
    """Whether each of many rows shares a value with another, so that a row that shares none stands out."""
    codes = [cells.combine_chunks().dictionary_encode().indices.to_numpy() for cells in body]
    alone = np.all([np.bincount(column)[column] == 1 for column in codes], axis=0)
    return len(alone) >= _ENOUGH and not alone.any()
