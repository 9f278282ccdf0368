"""The parts of a model's split: choosing one to measure, setting two side by side, and naming their rows."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kgdgl.data.numbering import among
from kgdgl.data.splits import HeldOut, reported
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.store.saved import Saved

log = logging.getLogger("kgdgl")
_SPLITS = {"valid": "validation", "validation": "validation", "test": "test"}


def checked_split(split: str | None, *own_data: Any) -> str | None:
    """The name that the metrics give to a part. own_data: what the user gave to measure on."""
    if split is None:
        return None
    if not isinstance(split, str) or split not in _SPLITS:
        raise InputError(f"split must be valid or test, not {split!r}.")
    if any(data is not None for data in own_data):
        raise InputError("Give a split that training held out, or data to test on, but not both.")
    return _SPLITS[split]


def chosen_part(split: str | None, valid: HeldOut, test: HeldOut) -> tuple[str, HeldOut]:
    """The part named `split`, as `checked_split` gives it, or else the one that a run reports."""
    if split is None:
        return reported(valid, test)
    if not (part := test if split == "test" else valid):
        raise missing_part(split)
    return split, part


def missing_part(split: str) -> InputError:
    return InputError(f"This model holds no {split} part. Give the data to measure on: --test FILE.")


def beside_test(valid: Mapping[str, Any]) -> dict[str, Any]:
    """The validation part's own figures and counts, under the key that they have in the test's metrics."""
    left_out = "split", "baseline", "own_counts", "by_query"
    return {"valid": {name: value for name, value in valid.items() if name not in left_out}}


def saved_parts(saved: Saved, bounds: Sequence[int]) -> tuple[HeldOut, HeldOut]:
    """The validation and the test part. Format 1 kept only the one that was reported."""
    if "held_out" in saved:
        rows = saved.ids("held_out", bounds, low=-1).numpy()
        valid, test = (rows[:0], rows) if saved.facts["split"] == "test" else (rows, rows[:0])
    else:
        valid, test = (saved.ids(name, bounds, low=-1).numpy() for name in ("valid", "test"))
    return HeldOut.of(valid), HeldOut.of(test)


def split_frames(
    columns: Mapping[str, Vocabulary],
    train: np.ndarray,
    valid: HeldOut,
    test: HeldOut,
    known: np.ndarray | None = None,
) -> dict[str, pd.DataFrame]:
    """The rows of each part that has any, by name. "filter" has the `known` rows that are in no part."""
    parts = {"train": train, "valid": valid.rows, "test": test.rows}
    if known is not None:
        parts["filter"] = known[~among(known, np.concatenate(list(parts.values())))]
    if unknown := len(valid.unknown) + len(test.unknown):
        log.warning("%d held-out rows are left out: they have a name that training never saw.", unknown)
    return {part: _named(rows, columns) for part, rows in parts.items() if len(rows)}


def _named(rows: np.ndarray, columns: Mapping[str, Vocabulary]) -> pd.DataFrame:
    names, types = {}, {}
    for (column, vocabulary), ids in zip(columns.items(), rows.T, strict=True):
        names[column] = vocabulary.names.take(ids)
        if vocabulary.type_ids is not None:
            heading = "type" if column == "entity" else f"{column}_type"
            types[heading] = pa.array(vocabulary.types).take(vocabulary.type_ids[ids])
    return pa.table(names | types).to_pandas()
