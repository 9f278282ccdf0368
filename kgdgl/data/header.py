"""Whether a first row without the usual column names is a header or data."""

import logging
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.column import NUMBER
from kgdgl.data.grid import Grid
from kgdgl.data.roles import Layout, bare, sounds_like_a_column
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError

logger = logging.getLogger("kgdgl")

_SAMPLE = 20_000
_ENOUGH = 20  # rows needed before a first row can stand out


def with_header(grid: Grid, layout: Layout, known: Vocabulary | None) -> Grid:
    """The grid with its first row as the header if that is what it is. A doubtful row raises.

    known: the names that some column of data should hold.
    """
    if grid.header is not None or len(grid) < 2 or any(cells.type != pa.string() for cells in grid.cells):
        return grid
    first, body = grid.first_row(), [cells[1:_SAMPLE] for cells in grid.cells]
    if _counts_columns(first, len(grid.cells), layout) or _names_columns(first, grid, layout, known):
        logger.info("%s: the first row, %s, is read as the header.", grid.origin, first[:8])
        return grid.promoted()
    if known is None and not layout.positions and _is_wordy(first) and _stands_alone(first, body, grid):
        named = ",".join(f"{role}={name}" for role, name in zip(layout.required, first, strict=False))
        numbered = ",".join(f"{role}={position}" for position, role in enumerate(layout.required, 1))
        raise InputError(
            f"{grid.origin}, {grid.place(0)}: {first} may be a header or data; no other row has these values. "
            f"If it is a header, give --columns {named}. If it is data, give --columns {numbered}."
        )
    return grid


def _counts_columns(first: list[str], width: int, layout: Layout) -> bool:
    """pandas writes an unnamed frame's header as ",0,1,2"."""
    return width > len(layout.required) and first == ["", *map(str, range(width - 1))]


def _names_columns(first: list[str], grid: Grid, layout: Layout, known: Vocabulary | None) -> bool:
    if any(re.match(NUMBER, cell) for cell in first) or (known and known.has_any(first)):
        return False
    body = [cells[1:_SAMPLE] for cells in grid.cells]
    if any(map(_holds_numbers, body, first)) and not _recurs(first, grid):
        return _is_wordy(first) or known is not None
    if not _is_wordy(first) or _recurs(first, grid):
        return False
    if known is not None and len(first) > 1:
        return any(known.has_any(cells[:50].to_pylist()) for cells in body) and (
            any(map(sounds_like_a_column, first)) or _stands_alone(first[1:], body[1:], None)
        )
    named = layout.candidates(first)
    return any(len(first[columns[0]]) > 1 for columns in named.values()) and (
        2 * len(named) >= len(layout.required) or _stands_alone(first, body, grid)
    )


def _holds_numbers(cells: pa.ChunkedArray, name: str) -> bool:
    """Whether a word stands above a column of numbers or dates."""
    numeric = pc.match_substring_regex(cells.filter(pc.not_equal(cells, "")), r"^[-+]?[\d.][-+\d.,:/ eETZ]*$")
    return bool(name and len(cells) >= 2 and pc.all(numeric).as_py())


def _is_wordy(first: list[str]) -> bool:
    """Column names are words. A digit may number them, as in node1, but they are no codes or addresses."""
    return all(re.fullmatch(r"(#? ?:?[^\W\d]([^\W\d]|[ .()#:-])*\d?)?", bare(cell)) for cell in first)


def _recurs(first: list[str], grid: Grid) -> bool:
    """Whether any value of the first row is data further down."""
    values = pa.array([cell for cell in first if cell], pa.string())
    return any(
        pc.any(pc.is_in(part, value_set=values)).as_py()
        for rows in (slice(1, _SAMPLE), slice(_SAMPLE, None))
        for part in (cells[rows] for cells in grid.cells)
    )


def _stands_alone(first: list[str], body: list[pa.ChunkedArray], grid: Grid | None) -> bool:
    """Whether the first row shares no value with another row, although every other row does."""
    if len(body[0]) < _ENOUGH or (grid is not None and _recurs(first, grid)):
        return False
    codes = [cells.combine_chunks().dictionary_encode().indices.to_numpy() for cells in body]
    return not np.all([np.bincount(column)[column] == 1 for column in codes], axis=0).any()
