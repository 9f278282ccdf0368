"""Rows written batch by batch as an aligned table, CSV, TSV, JSON, Parquet or a workbook."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import is_numeric_dtype

from kgdgl.report.safe_text import CONTROLS, FORMULA, cell, printable, spreadsheet_text, width
from kgdgl.store.atomic import replacing

Batches = Iterable[pd.DataFrame]


def save_rows(batches: Batches, path: Path) -> None:
    """Write a .csv, .tsv, .xlsx, .json or .parquet file. An old file stays until the last row is written."""
    kind = path.suffix.lower().removeprefix(".")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        if kind == "parquet":
            _write_parquet(batches, draft)
        elif kind == "xlsx":
            from kgdgl.report.workbook import write_workbook

            write_workbook(map(for_reading, batches), draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                write_rows(batches, kind, stream)


def write_rows(batches: Batches, kind: str, stream: TextIO) -> None:
    """Write rows as text; `kind` is table, csv, tsv or json."""
    if kind == "table":
        _write_table(batches, stream)
    elif kind == "json":
        _write_json(batches, stream)
    else:
        for number, batch in enumerate(batches):
            for_spreadsheet(batch).to_csv(
                stream,
                sep="," if kind == "csv" else "\t",
                index=False,
                header=not number,
                lineterminator="\n",
            )


def json_text(value: Any) -> str:
    """A value as strict JSON: what is not a finite number becomes null."""
    return printable(json.dumps(_finite(value), ensure_ascii=False, indent=2))


def for_spreadsheet(rows: pd.DataFrame) -> pd.DataFrame:
    """A copy in which no cell and no heading is a formula or holds a control character."""
    safe = rows.copy()
    for name in _text_columns(rows):
        safe[name] = text = rows[name].astype("string")
        risky = text.str.contains(f"{FORMULA}|[{CONTROLS}]", na=False)
        safe.loc[risky, name] = text[risky].map(spreadsheet_text)
    return safe.rename(columns=spreadsheet_text)


def arrow_table(rows: pd.DataFrame) -> pa.Table:
    """The rows with names as strings, even in a batch where all of them are missing."""
    typed = rows.astype(dict.fromkeys(_text_columns(rows), "string"))
    return pa.Table.from_pandas(typed, preserve_index=False).replace_schema_metadata()


def for_reading(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with each type and title next to the name that it describes."""
    related = (f"{name}{part}" for name in rows.columns for part in ("", "_type", "_title"))
    return rows[[name for name in dict.fromkeys(related) if name in rows]]


def _text_columns(rows: pd.DataFrame) -> list[str]:
    return [name for name, dtype in rows.dtypes.items() if not is_numeric_dtype(dtype)]


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(entry) for entry in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as plain Python values, with None for what is missing or infinite."""
    values = rows.astype(object).where(rows.notna() & ~rows.isin([math.inf, -math.inf]), None)
    names = list(rows.columns)
    return [dict(zip(names, row, strict=True)) for row in values.to_numpy().tolist()]


def _write_json(batches: Batches, stream: TextIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    started = False
    for batch in batches:
        if len(batch):
            stream.write((",\n" if started else "[\n") + printable(",\n".join(map(encode, records(batch)))))
            started = True
    stream.write("\n]\n" if started else "[]\n")


def _write_parquet(batches: Batches, path: Path) -> None:
    tables = map(arrow_table, batches)
    first = next(tables, pa.table({}))
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _write_table(batches: Batches, stream: TextIO) -> None:
    for number, batch in enumerate(batches):
        columns = [_aligned(batch[name]) for name in for_reading(batch).columns]
        lines = ["  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True)]
        stream.writelines(lines[1:] if number else lines)


def _aligned(column: pd.Series, widest: int = 80) -> list[str]:
    """The heading and the cells, padded alike. One very long cell does not widen all the others."""
    cells = [cell(column.name), *map(cell, column.to_numpy(object, na_value=None))]
    widths = list(map(width, cells))
    full = min(max(widths), widest)
    padded = zip(cells, (" " * (full - each) for each in widths), strict=True)
    if is_numeric_dtype(column.dtype):
        return [padding + text for text, padding in padded]
    return [text + padding for text, padding in padded]
