"""The cells of a table, before its columns have roles."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from kgdgl.tables.column import Column


@dataclasses.dataclass(frozen=True)
class Grid:
    """header: None if there is none yet. indices: each row's `unit` of the file, from 0."""

    origin: str
    header: Sequence[str] | None
    cells: Sequence[pa.ChunkedArray]
    indices: Sequence[int] | np.ndarray
    unit: str = "row"
    decimal: bool = False

    def __len__(self) -> int:
        return len(self.indices)

    def column(self, position: int) -> Column:
        place, indices = f"{self.origin}, {self.unit}", self.indices  # not self, which holds the other cells
        name = (self.header[position] if self.header else "") or str(position + 1)
        return Column(name, self.cells[position], lambda row: f"{place} {indices[row] + 1}", self.decimal)

    def first_row(self) -> list[str]:
        return [str(cells[0].as_py()) for cells in self.cells]

    def promoted(self) -> Self:
        """The grid whose header is this one's first row."""
        cells = [cells[1:] for cells in self.cells]
        return dataclasses.replace(self, header=self.first_row(), cells=cells, indices=self.indices[1:])


def columns_of(rows: Iterable[Sequence[str]], width: int) -> list[pa.ChunkedArray]:
    """Only a batch of the rows is held as Python objects at a time."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    for batch in itertools.batched(rows, 50_000):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]
