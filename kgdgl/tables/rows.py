"""From the rows of a text file or a sheet to its table: past any title, and all of one width."""

import array
import functools
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.errors import InputError
from kgdgl.tables.grid import Grid, columns_of
from kgdgl.tables.roles import REST, Layout, is_unmistakable
from kgdgl.tables.spelling import spelled

logger = logging.getLogger("kgdgl")

type Row = tuple[int, list[str]]  # its number in the file, and its cells, of which one at least is filled
TOP = 30  # a header is looked for in this many rows
SAMPLE = 200  # and the table's shape in this many
_KEYED = Layout(("key",))  # a table of items may call its first column just "id"


@dataclass(frozen=True)
class Start:
    """The data begins after `skipped` lines. lists: each row is a user, then any number of items."""

    origin: str
    skipped: int
    header: list[str] | None
    width: int
    lists: bool = False

    @classmethod
    def of(cls, top: Sequence[Row], layout: Layout, origin: str, spaced: bool = False) -> Self:
        """top: the first rows. spaced: spaces part the cells."""
        headers = (i for i in range(min(TOP, len(top))) if _is_header(i, top, layout))
        first = _remarks(top, layout) if (header := next(headers, None)) is None else header
        if first == len(top):
            raise InputError(f"{origin} is empty. Check the export that wrote it.")
        if first:
            logger.info("%s: the title above line %d is left out: %.80r", origin, top[first][0], top[0][1][0])
        number, cells = top[first]
        if header is not None:
            return cls(origin, number, [cell.strip() for cell in cells], len(cells))
        if _are_lists([cells for _, cells in top[first:]], layout, spaced):
            logger.info("%s: each row is read as a user, then their items.", origin)
            return cls(origin, number - 1, None, 2, lists=True)
        widths = [len(cells) for _, cells in top[first:]]
        return cls(origin, number - 1, None, max(widths, key=lambda width: (widths.count(width), width)))

    def grid(self, rows: Iterable[Row]) -> Grid:
        indices = array.array("q")

        def body() -> Iterator[list[str]]:
            for number, cells in itertools.dropwhile(lambda row: row[0] <= self.skipped, rows):
                for row in (
                    ([cells[0], item] for item in cells[1:] if item.strip()) if self.lists else [cells]
                ):
                    indices.append(number - 1)
                    yield row if len(row) == self.width else self._fitted(number, row)

        return self.above(columns_of(body(), self.width), indices)

    def above(self, cells: Sequence[pa.ChunkedArray], indices: Any) -> Grid:
        """The table of these cells, without blank rows and the headers of files that were joined."""
        cells = list(map(spelled, cells))
        for row in filter(None, ([""] * self.width, self.header)):
            if pc.any(pc.equal(cells[0], row[0])).as_py():
                kept = functools.reduce(pc.or_, map(pc.not_equal, cells, row))
                every = np.arange(indices.start, indices.stop) if isinstance(indices, range) else indices
                cells, indices = [column.filter(kept) for column in cells], np.extract(kept, every)
        return Grid(self.origin, self.header, cells, indices, "line")

    def _fitted(self, number: int, cells: list[str]) -> list[str]:
        """A row may have empty cells too many, or lack those of columns without a name."""
        is_long = len(cells) > self.width
        if not filled(cells[self.width :] if is_long else (self.header or "?" * self.width)[len(cells) :]):
            return (cells + [""] * self.width)[: self.width]
        cure = (
            "Put quotes around values that hold the separator." if is_long else "Complete it, or remove it."
        )
        raise InputError(
            f"{self.origin}, line {number}: expected {self.width} columns but found {len(cells)}: "
            f"{repr(cells)[:200]}. {cure}"
        )


def filled(cells: Iterable[str]) -> bool:
    return bool("".join(cells).strip())


def _count(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row[1])


def _is_comment(row: Row) -> bool:
    return row[1][0].startswith("# ")


def _is_header(position: int, top: Sequence[Row], layout: Layout) -> bool:
    """Rows above a header are less full than it, or are comments, or a blank line sets them off."""
    above, (number, row) = top[:position], top[position]
    if any(_count(other) >= _count(top[position]) for other in above):
        apart = above[-1][0] + 1 < number or all(map(_is_comment, above))
        if not apart or layout.knows(cells[0] for _, cells in above):
            return False
    # The row s, r, t is a fact if other rows have the relation r too.
    doubtful = [i for i in layout.candidates(row).get("relation", ()) if not is_unmistakable(row[i])]
    recurs = any(cells != row and cells[i : i + 1] == [row[i]] for i in doubtful for _, cells in top)
    is_keyed = layout.headed and position > 0 and _KEYED.is_header(row[:1])
    return not recurs and (layout.is_header(row) or is_keyed)


def _remarks(top: Sequence[Row], layout: Layout) -> int:
    """How many rows above a table without a header are comments, or single cells above a blank line."""
    lone = list(itertools.takewhile(lambda row: _count(row) == 1, top))
    is_table = len(layout.required) > 1 or layout.headed
    if is_table and 0 < len(lone) < len(top) and lone[-1][0] + 1 < top[len(lone)][0]:
        return len(lone)
    return len(list(itertools.takewhile(_is_comment, lone)))


def _are_lists(rows: list[list[str]], layout: Layout, spaced: bool) -> bool:
    """Lists differ in length and name each user once. A log with one broken row is not taken for them."""
    uneven = len(set(map(len, rows))) > (1 if spaced else 2) and len({row[0] for row in rows}) == len(rows)
    return layout.may_list and not layout.positions and (uneven or layout.chosen.get("item") == REST)
