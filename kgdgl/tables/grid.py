"""The cells of a table, before its columns have roles."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from kgdgl.errors import InputError
from kgdgl.tables.column import Column
from kgdgl.tables.roles import Layout, is_unmistakable
from kgdgl.tables.spelling import spelled

logger = logging.getLogger("kgdgl")

Line = tuple[int, list[str]]  # its number in the file, and its cells
TOP = 30  # a header is looked for in this many rows
_BATCH = 50_000


@dataclass(frozen=True)
class Grid:
    """origin: the file's name. header: None if there is none yet. place(row): "line 12"."""

    origin: str
    header: Sequence[str] | None
    cells: Sequence[pa.ChunkedArray]
    place: Callable[[int], str]

    def __len__(self) -> int:
        return len(self.cells[0]) if self.cells else 0

    def column(self, position: int) -> Column:
        origin, place = self.origin, self.place  # the column must not keep the other cells alive
        name = (self.header[position] if self.header else "") or str(position + 1)
        return Column(name, self.cells[position], lambda row: f"{origin}, {place(row)}")

    def first_row(self) -> list[str]:
        return [str(cells[0].as_py()) for cells in self.cells]

    def promoted(self) -> Self:
        """The grid whose header is this one's first row."""
        place, cells = self.place, [cells[1:] for cells in self.cells]
        return dataclasses.replace(
            self, header=self.first_row(), cells=cells, place=lambda row: place(row + 1)
        )


@dataclass(frozen=True)
class Start:
    """Where the data begins: after `skipped` lines, the last of them the header if there is one."""

    skipped: int
    header: list[str] | None
    width: int

    @classmethod
    def of(cls, top: Sequence[Line], layout: Layout, origin: str) -> Self:
        """top: the first rows that are not blank."""
        for position, (number, cells) in enumerate(top[:TOP]):
            if _is_title(top[:position], top[position], layout) and _is_header(cells, top, layout):
                return cls._below(
                    top[:position], origin, number, [cell.strip() for cell in cells], len(cells)
                )
        rows = top[_remarks(top, layout) :]
        if not rows:
            raise InputError(f"{origin} is empty. Check the export that wrote it.")
        widths = [len(cells) for _, cells in rows]
        width = max(widths, key=lambda width: (widths.count(width), width))
        return cls._below(top[: -len(rows)], origin, rows[0][0] - 1, None, width)

    @classmethod
    def _below(
        cls, title: Sequence[Line], origin: str, skipped: int, header: list[str] | None, width: int
    ) -> Self:
        if title:
            logger.info(
                "%s: the title down to line %d is left out: %.80r", origin, title[-1][0], title[0][1][0]
            )
        return cls(skipped, header, width)

    def body(self, lines: Iterable[Line]) -> Iterator[Line]:
        """The lines of data. Files that were joined end to end repeat their header."""
        return (line for line in lines if line[0] > self.skipped and line[1] != self.header)

    def cells(self, lines: Iterable[Line], origin: str) -> list[pa.ChunkedArray]:
        """The body as columns of text."""
        rows = (
            line[1] if len(line[1]) == self.width else self._fitted(line, origin) for line in self.body(lines)
        )
        chunks: list[list[pa.Array]] = [[] for _ in range(self.width)]
        while batch := list(itertools.islice(rows, _BATCH)):
            for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
                column.append(pa.array(cells, pa.string()))
        return [spelled(pa.chunked_array(column, pa.string())) for column in chunks]

    def _fitted(self, line: Line, origin: str) -> list[str]:
        number, cells = line
        unnamed_rest = self.header is not None and not any(self.header[len(cells) :])
        if (len(cells) > self.width or unnamed_rest) and not filled(cells[self.width :]):
            return (cells + [""] * self.width)[: self.width]
        cure = (
            "Put quotes around values that hold the separator."
            if len(cells) > self.width
            else "Complete the row, or remove it."
        )
        raise InputError(
            f"{origin}, line {number}: expected {self.width} columns but found {len(cells)}: "
            f"{repr(cells)[:200]}. {cure}"
        )


def filled(cells: Iterable[str]) -> bool:
    return bool("".join(cells).strip())


def _count(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_title(above: Sequence[Line], header: Line, layout: Layout) -> bool:
    """Rows as full as the header are data, unless a blank line sets them off or they are "# comments"."""
    width = _count(header[1])
    if all(_count(cells) < width for _, cells in above):
        return True
    set_off = above[-1][0] + 1 < header[0]
    if width > 1:
        return set_off
    strangers = layout.known is not None and not layout.known.has_any(cells[0] for _, cells in above)
    return strangers and (set_off or all(cells[0].startswith("# ") for _, cells in above))


def _is_header(row: list[str], top: Sequence[Line], layout: Layout) -> bool:
    """The row s, r, t is a fact if other rows have the relation r too."""
    if not layout.is_header(row):
        return False
    doubtful = [i for i in layout.candidates(row).get("relation", ()) if not is_unmistakable(row[i])]
    return not any(cells != row and cells[i : i + 1] == [row[i]] for i in doubtful for _, cells in top)


def _remarks(top: Sequence[Line], layout: Layout) -> int:
    """How many rows above a table without a header are "# comments", or single cells above a blank line."""
    lone = list(itertools.takewhile(lambda line: _count(line[1]) == 1, top))
    if len(layout.required) > 1 and 0 < len(lone) < len(top) and lone[-1][0] + 1 < top[len(lone)][0]:
        return len(lone)
    return len(list(itertools.takewhile(lambda line: line[1][0].startswith("# "), lone)))
