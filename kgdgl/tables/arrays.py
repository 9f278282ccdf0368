"""Dicts of arrays and .npz files as tables. A matrix becomes a column of lists."""

import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from kgdgl.errors import InputError
from kgdgl.tables.folders import path_of


def named_arrays(source: Any) -> pa.Table | None:
    """The table that a dict of arrays or an .npz file holds; None for any other source."""
    path = path_of(source)
    if not isinstance(source, Mapping) and (path is None or path.suffix.lower() != ".npz"):
        return None
    try:
        if path is None:
            return _table(source)
        with np.load(path, allow_pickle=False) as arrays:
            return _table(arrays)
    except (OSError, EOFError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path or 'The dict'} must hold arrays of numbers or text, with as many rows each ({error})."
        ) from None


def _table(arrays: Mapping[str, Any]) -> pa.Table:
    columns = {}
    for name, values in arrays.items():
        array = np.asarray(values)
        cells = pa.array(array.ravel())
        columns[name] = pa.FixedSizeListArray.from_arrays(cells, array.shape[1]) if array.ndim == 2 else cells
    return pa.table(columns)
