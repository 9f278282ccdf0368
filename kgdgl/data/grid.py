"""The cells of a table, before its columns have roles."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from kgdgl.data.column import Column
from kgdgl.data.roles import Layout
from kgdgl.data.spelling import spelled
from kgdgl.errors import InputError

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
        name = (self.header and self.header[position]) or str(position + 1)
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
        """Only a header that names the required roles lets the rows above it pass as a title."""
        for position, (number, cells) in enumerate(top[:TOP]):
            above = [cells for _, cells in top[:position]]
            if _is_title(above, cells) and layout.is_header(cells):
                if above:
                    logger.info(
                        "%s: the header is on line %d; the lines above it are left out.", origin, number
                    )
                return cls(number, [cell.strip() for cell in cells], len(cells))
        rows = list(itertools.dropwhile(lambda line: len(line[1]) == 1 and line[1][0].startswith("# "), top))
        if not rows:
            raise InputError(f"{origin} is empty. Check the export that wrote it.")
        widths = [len(cells) for _, cells in rows]
        return cls(rows[0][0] - 1, None, max(widths, key=lambda width: (widths.count(width), width)))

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
            else (
                "Complete or remove the row; a title may stand only above a header with the usual column names."
            )
        )
        raise InputError(
            f"{origin}, line {number}: expected {self.width} columns but found {len(cells)}: "
            f"{repr(cells)[:200]}. {cure}"
        )


def filled(cells: Iterable[str]) -> bool:
    return bool("".join(cells).strip())


def _is_title(above: Sequence[list[str]], header: list[str]) -> bool:
    """Rows as full as the header are data, but for one row of group names above a wide header."""
    width = sum(bool(cell.strip()) for cell in header)
    full = [cells for cells in above if sum(bool(cell.strip()) for cell in cells) >= width]
    return not full or (width > 1 and full[0] is not above[-1] and len(full) < len(above))
