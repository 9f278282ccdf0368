"""Tables whose cells have types: DataFrames, dicts, Parquet, .npz files and JSON."""

import dataclasses
import itertools
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kgdgl.errors import InputError
from kgdgl.tables.grid import Grid
from kgdgl.tables.roles import Layout
from kgdgl.tables.spelling import cell_text, spelled
from kgdgl.tables.text import lines_of, utf8


def frame_grid(source: Any, layout: Layout, origin: str = "The DataFrame") -> Grid:
    """The cells of a DataFrame, an Arrow table, a Series, an array, a dict or a list of rows."""
    if isinstance(source, pa.Table) and not source.schema.pandas_metadata:
        header = [name.strip() for name in source.column_names]
        return Grid(origin, header, list(map(_plain, source.columns)), range(len(source)))
    try:
        frame = _frame(source, layout)
    except (TypeError, ValueError) as error:
        what = origin if isinstance(source, Mapping) else f"This {type(source).__name__}"
        raise InputError(f"{what} is no table ({error}). Give a path or a DataFrame.") from None
    if frame.index.names == [None] and _index_holds_names(frame, layout):
        frame = frame.rename_axis(layout.required[0])
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    named = any(isinstance(name, str) for name in frame.columns)
    cells = [_plain(_arrow(column)) for _, column in frame.items()]
    return Grid(origin, [str(name).strip() for name in frame] if named else None, cells, range(len(frame)))


def read_parquet(path: Path, layout: Layout) -> Grid:
    import pyarrow.parquet

    return frame_grid(pyarrow.parquet.ParquetFile(path).read(), layout, str(path))


def read_arrays(path: Path, layout: Layout) -> Grid:
    with path.open("rb") as stream:
        return frame_grid(dict(np.load(stream, allow_pickle=False)), layout, str(path))


def read_json(path: Path, layout: Layout) -> Grid:
    """An object on each line, or one array of objects. Each key is a column, unless it holds objects."""
    data = utf8(path)
    if re.match(rb"\s*\[", data):
        try:
            return frame_grid(list(map(_record, json.loads(data))), layout, str(path))
        except (json.JSONDecodeError, AttributeError, RecursionError):
            raise InputError(
                f"{path} is not one JSON array of objects, nor an object on each line."
            ) from None
    records, numbers = [], []
    for number, line in enumerate(lines_of(data, str(path)), 1):
        try:
            if line.strip():
                records.append(_record(json.loads(line)))
                numbers.append(number - 1)
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"{path}, line {number} is not a JSON object. Write one on each line.") from None
    return dataclasses.replace(frame_grid(records, layout, str(path)), indices=numbers, unit="line")


def _record(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: cell for key, cell in fields.items() if type(cell) is not dict}


def _frame(source: Any, layout: Layout) -> pd.DataFrame:
    if isinstance(source, pa.Table):
        return source.to_pandas(types_mapper=pd.ArrowDtype)
    if isinstance(source, Mapping):
        keys = [str(key) for key in itertools.islice(source, 100)]
        by_name = not layout.is_header(keys) and layout.knows(keys)
        source = list(source.items()) if by_name else {key: _column(cells) for key, cells in source.items()}
    return pd.DataFrame(source, dtype=object if isinstance(source, list | tuple) else None)


def _column(cells: Any) -> Any:
    """A matrix becomes a column of lists."""
    if getattr(cells, "ndim", 1) != 2:
        return cells
    lists = pa.FixedSizeListArray.from_arrays(pa.array(np.asarray(cells).ravel()), cells.shape[1])
    return pd.arrays.ArrowExtensionArray(lists)


def _index_holds_names(frame: pd.DataFrame, layout: Layout) -> bool:
    """Whole numbers may just count the rows, so they are names only beside columns that cannot be."""
    if frame.empty or layout.is_header(list(map(str, frame.columns))):
        return False
    if isinstance(frame.index[0], str):
        return frame.shape[1] < len(layout.required) or (layout.wide and layout.required[0] != "head")
    fractions = any(isinstance(cell, float) and cell % 1 > 0 for cell in frame.iloc[:100, 0].tolist())
    return layout.wide and fractions and frame.index[:100].tolist() != list(range(min(len(frame), 100)))


def _arrow(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # mixed types, or integers beyond 64 bits
        cells = series.astype(object).to_numpy(na_value="")
        return pa.array([str(cell) if type(cell) is int else cell_text(cell) for cell in cells], pa.string())


def _plain(cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if cells.type == pa.uuid():
        cells = pa.chunked_array([[cell and str(cell) for cell in cells.to_pylist()]], pa.string())
    if cells.type in (pa.string(), pa.large_string(), pa.string_view()):
        return spelled(cells.cast(pa.string()).fill_null(""))
    return cells
