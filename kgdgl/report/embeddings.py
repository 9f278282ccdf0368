"""Embeddings with their names, for other programs."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from kgdgl.errors import InputError
from kgdgl.report.row_writers import arrow_table, write_rows
from kgdgl.report.safe_text import cell, spreadsheet_text
from kgdgl.store.atomic import replacing

Writer = Callable[[pd.DataFrame, np.ndarray, Path], None]

_ROWS_AT_ONCE = 1 << 16
_MAX_PADDED_BYTES = 1 << 30
_PROJECTOR_CONFIG = """embeddings {
  tensor_name: "entities"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def export_embeddings(
    names: pd.DataFrame, vectors: np.ndarray, path: str | Path, overwrite: bool = False
) -> list[Path]:
    """Write vectors [N, d] and their N rows of names in the format that `path` ends in. Returns the files."""
    writers = _writers(Path(path))
    for file in writers:
        if file.exists() and not (overwrite and file.is_file()):
            raise InputError(f"{file} exists. Choose another name, or pass --overwrite to replace a file.")
    with contextlib.ExitStack() as drafts:
        for file, write in writers.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            write(names, vectors, drafts.enter_context(replacing(file)))
    return list(writers)


def _writers(path: Path) -> dict[Path, Writer]:
    match path.suffix.lower():
        case ".parquet":
            return {path: _write_parquet}
        case ".npz":
            return {path: _write_npz}
        case ".npy":
            return {path: _write_npy, path.with_suffix(".names.json"): _write_names}
        case ".tsv":
            return {path: _write_vectors, path.with_suffix(".metadata.tsv"): _write_metadata}
        case "":
            return {
                path / "vectors.tsv": _write_vectors,
                path / "metadata.tsv": _write_metadata,
                path / "projector_config.pbtxt": _write_config,
            }
    raise InputError(
        f"Cannot tell a format from {path}. End the name in .parquet, .npz, .npy or .tsv, "
        "or give a folder for TensorBoard."
    )


def _write_parquet(names: pd.DataFrame, vectors: np.ndarray, path: Path) -> None:
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    table = arrow_table(names).append_column("embedding", column)
    pq.write_table(table, path, row_group_size=_ROWS_AT_ONCE, use_dictionary=False)


def _write_npz(names: pd.DataFrame, vectors: np.ndarray, path: Path) -> None:
    text = names.astype("string").fillna("")
    # Without pickle, NumPy pads every string to the longest, at four bytes a character.
    if 4 * len(text) * sum(text[name].str.len().max() for name in text) > _MAX_PADDED_BYTES:
        raise InputError("These names would take over 1 GiB in an .npz file. Export to .parquet or .npy.")
    columns: dict[str, Any] = {name: np.array(text[name].tolist()) for name in text}
    with path.open("wb") as stream:
        np.savez(stream, embedding=vectors, **columns)


def _write_npy(names: pd.DataFrame, vectors: np.ndarray, path: Path) -> None:
    with path.open("wb") as stream:
        np.save(stream, vectors)


def _write_names(names: pd.DataFrame, vectors: np.ndarray, path: Path) -> None:
    with path.open("w", encoding="utf-8") as stream:
        starts = range(0, len(names), _ROWS_AT_ONCE)
        write_rows((names.iloc[start : start + _ROWS_AT_ONCE] for start in starts), "json", stream)


def _write_vectors(names: pd.DataFrame, vectors: np.ndarray, path: Path) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
    with path.open("wb") as stream:
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            columns = list(vectors[start : start + _ROWS_AT_ONCE].T)
            pyarrow.csv.write_csv(pa.table(columns, names=[""] * len(columns)), stream, options)


def _write_metadata(names: pd.DataFrame, vectors: np.ndarray, path: Path) -> None:
    """The projector knows no quoting, and takes a header only over several columns."""
    with path.open("w", encoding="utf-8") as stream:
        if names.shape[1] > 1:
            print(*names.columns, sep="\t", file=stream)
        for row in names.to_numpy(object, na_value=None):
            print(*(spreadsheet_text(cell(value)) for value in row), sep="\t", file=stream)


def _write_config(names: pd.DataFrame, vectors: np.ndarray, path: Path) -> None:
    path.write_text(_PROJECTOR_CONFIG)
