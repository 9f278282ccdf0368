"""Tables whose cells have types: DataFrames, Parquet files and spreadsheets."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgdgl.errors import InputError
from kgdgl.tables.grid import Grid, Line, Start, filled
from kgdgl.tables.roles import Layout
from kgdgl.tables.spelling import spelled, spelling

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SPREADSHEET_DIGITS = 1e15


def frame_grid(frame: Any, layout: Layout) -> Grid:
    """The cells of a DataFrame, a Series, an array or a list of rows. An index of names is a column."""
    import pandas as pd

    if isinstance(frame, pa.Table):
        return _arrow_grid(frame, "The table")
    if is_keyed_by_name(frame, layout):
        frame = list(frame.items())
    try:
        frame = pd.DataFrame(frame, dtype=object if isinstance(frame, list | tuple) else None)
    except (TypeError, ValueError):
        raise InputError(f"Expected a path or a DataFrame, not a {type(frame).__name__}.") from None
    if frame.index.names == [None] and _needs_index(frame, layout):
        frame = frame.rename_axis(layout.required[0])
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    named = any(isinstance(name, str) for name in frame.columns)
    cells = [_plain(_arrow(frame.iloc[:, position])) for position in range(frame.shape[1])]
    return Grid(
        "The DataFrame", [str(name).strip() for name in frame.columns] if named else None, cells, _row
    )


def is_keyed_by_name(source: Any, layout: Layout) -> bool:
    """Whether a source is a dict from names to values, and not one of columns."""
    if not isinstance(source, Mapping) or layout.known is None:
        return False
    keys = [str(key) for key in itertools.islice(source, 100)]
    return not layout.is_header(keys) and layout.known.has_any(keys)


def _needs_index(frame: Any, layout: Layout) -> bool:
    if frame.index.inferred_type != "string" or layout.is_header(list(map(str, frame.columns))):
        return False
    return layout.wide or frame.shape[1] < len(layout.required)


def read_parquet(path: Path) -> Grid:
    import pyarrow.parquet

    try:
        return _arrow_grid(pyarrow.parquet.ParquetFile(path).read(), str(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None


def read_spreadsheet(path: Path, layout: Layout) -> Grid:
    """The one sheet that has the columns wanted, or the only sheet."""
    sheets = {f"{path}, sheet {name}": lines for name, lines in _sheets(path).items() if lines}
    starts = {origin: Start.of(lines[:200], layout, origin) for origin, lines in sheets.items()}
    fitting = [origin for origin, start in starts.items() if start.header] or list(starts)
    if len(fitting) != 1:
        seen = "; ".join(fitting) if fitting else "it is empty"
        raise InputError(f"{path} must have one sheet with the columns {', '.join(layout.required)}: {seen}.")
    (origin,) = fitting
    start, lines = starts[origin], sheets[origin]
    numbers = [number for number, _ in start.body(lines)]
    return Grid(origin, start.header, start.cells(lines, origin), lambda row: f"row {numbers[row]}")


def _sheets(path: Path) -> dict[str, list[Line]]:
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except python_calamine.CalamineError as error:
        raise InputError(f"{path} is not a readable spreadsheet ({error}). Save it again.") from None
    texts = {name: enumerate((list(map(_text, row)) for row in rows), 1) for name, rows in sheets.items()}
    return {name: [line for line in lines if filled(line[1])] for name, lines in texts.items()}


def _text(cell: Any) -> str:
    if isinstance(cell, int | float) and abs(cell) >= _SPREADSHEET_DIGITS:
        return f"{cell:.14E}"  # the digits are gone; a column of names refuses this form
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _arrow(series: Any) -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # mixed types, or integers beyond 64 bits
        cells = series.astype(object).to_numpy(na_value="")
        texts = (_text(cell) if isinstance(cell, float) else spelling(cell) for cell in cells)
        return pa.array(texts, pa.string())


def _arrow_grid(table: pa.Table, origin: str) -> Grid:
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    return Grid(origin, [name.strip() for name in table.column_names], list(map(_plain, table.columns)), _row)


def _plain(cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if cells.type == pa.uuid():
        cells = pa.chunked_array([[cell and str(cell) for cell in cells.to_pylist()]], pa.string())
    if cells.type in (pa.string(), pa.large_string(), pa.string_view()):
        return spelled(cells.cast(pa.string()).fill_null(""))
    return cells


def _row(row: int) -> str:
    return f"row {row + 1}"
