"""Whether a first row without the usual column names is a header or data."""

import logging
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.errors import InputError
from kgdgl.tables.column import NUMBER
from kgdgl.tables.grid import Grid
from kgdgl.tables.roles import Layout, bare, is_unmistakable, sounds_like_a_column

logger = logging.getLogger("kgdgl")

_SAMPLE = 20_000
_ENOUGH = 20  # rows needed before a first row can stand out
_NUMBER_OR_DATE = r"^[-+]?[\d.][-+\d.,:/ eETZ]*$"
# node1 may name a column; Q42 may not.
_WORDS = re.compile(r"#? ?:?[^\W\d]([^\W\d]|[ .()#:-])*((?<=\D{3})\d)?")


def with_header(grid: Grid, layout: Layout) -> Grid:
    """The grid with its first row as the header, if that is what it is. A doubtful row raises."""
    if grid.header is not None or len(grid) < 2 or any(cells.type != pa.string() for cells in grid.cells):
        return grid
    first = grid.first_row()
    if layout.known and layout.known.has_any(first[: 1 if layout.headed else 3]):
        return grid
    if layout.headed or _counts_columns(first, layout) or _names_columns(first, grid, layout):
        logger.info("%s: the first row, %s, is read as the header.", grid.origin, first[:8])
        return grid.promoted()
    doubtful = layout.known is None and not layout.positions and all(first) and _is_wordy(first)
    if doubtful and not _recurs(first, grid) and _all_share(_body(grid)):
        named = ",".join(f"{role}={name}" for role, name in zip(layout.required, first, strict=False))
        raise InputError(
            f"{grid.origin}, {grid.place(0)}: {first} may be a header or data; no other row has these "
            f"values. If it is a header, give --columns {named}. If it is data, give --columns "
            f"{layout.in_order}."
        )
    return grid


def _counts_columns(first: list[str], layout: Layout) -> bool:
    """pandas writes an unnamed frame's header as ",0,1,2"."""
    return len(first) > len(layout.required) and first == ["", *map(str, range(len(first) - 1))]


def _names_columns(first: list[str], grid: Grid, layout: Layout) -> bool:
    """Words that no other row holds are a header, given one more sign."""
    if any(re.match(NUMBER, cell) for cell in first) or not _is_wordy(first) or _recurs(first, grid):
        return False
    body = _body(grid)
    if any(_holds_numbers(cells) for cells, name in zip(body, first, strict=True) if name):
        return True
    if layout.known is not None:
        return any(map(sounds_like_a_column, first)) or (len(first) > 1 and _all_share(body[1:]))
    usual = sum(is_unmistakable(first[columns[0]]) for columns in layout.candidates(first).values())
    return 2 * usual >= len(layout.required) or (usual > 0 and _all_share(body))


def _body(grid: Grid) -> list[pa.ChunkedArray]:
    return [cells[1:_SAMPLE] for cells in grid.cells]


def _holds_numbers(cells: pa.ChunkedArray) -> bool:
    given = cells.filter(pc.not_equal(cells, ""))
    return len(given) >= 2 and pc.all(pc.match_substring_regex(given, _NUMBER_OR_DATE)).as_py()


def _is_wordy(first: list[str]) -> bool:
    return all(_WORDS.fullmatch(bare(cell)) for cell in first if cell)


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
