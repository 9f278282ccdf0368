"""Rows as an .xlsx workbook, in which every name is a cell of text."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from kgdgl.errors import InputError

_MOST_ROWS, _LONGEST_TEXT = 2**20 - 1, 2**15 - 1  # Excel's limits
_WIDEST_COLUMN, _MEASURED_ROWS = 50, 1000
_CURE = "Write a .csv or a .parquet file."


def write_workbook(batches: Iterable[pd.DataFrame], path: Path) -> None:
    """One sheet, with a frozen heading and filters."""
    rows = _gathered(batches)
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        for place, name in enumerate(rows.columns):
            width = max(
                len(f"{value:.8g}" if isinstance(value, float) else str(value))
                for value in (name, *rows[name][:_MEASURED_ROWS])
            )
            sheet.set_column(place, place, min(width + 3, _WIDEST_COLUMN))
            sheet.write_string(0, place, name, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows), max(rows.shape[1] - 1, 0))
        writers = [_cell_writer(sheet, dtype) for dtype in rows.dtypes]
        for number, row in enumerate(zip(*(_values(rows[name]) for name in rows), strict=True), 1):
            for place, (write, value) in enumerate(zip(writers, row, strict=True)):
                if value is not None:
                    write(number, place, value)


def _gathered(batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Computing rows is far quicker than writing them, so too many are refused before any is written."""
    kept, count = [], 0
    for batch in batches:
        kept.append(batch)
        if (count := count + len(batch)) > _MOST_ROWS:
            raise InputError(f"A sheet holds {_MOST_ROWS:,} rows, and there are more. {_CURE}")
    return pd.concat(kept, ignore_index=True) if kept else pd.DataFrame()


def _cell_writer(sheet: Any, dtype: Any) -> Any:
    if is_bool_dtype(dtype):
        return sheet.write_boolean
    return sheet.write_number if is_numeric_dtype(dtype) else sheet.write_string


def _values(column: pd.Series) -> Iterable[Any]:
    """None for what is missing or infinite."""
    if is_numeric_dtype(column.dtype):
        column = column.astype(str).astype(float) if column.dtype == "float32" else column  # as it prints
        return column.mask(column.isin([math.inf, -math.inf])).to_numpy(object, na_value=None)
    text = column.astype("string")
    if (text.str.len() > _LONGEST_TEXT).any():
        raise InputError(f"A cell holds {_LONGEST_TEXT:,} characters, and a {column.name} has more. {_CURE}")
    return text.to_numpy(object, na_value=None)
