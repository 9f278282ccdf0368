"""Cells that hold several values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data import format_1
from kgdgl.tables.column import Column

_SHORT = 5  # a name has fewer words


def lists_in(column: Column) -> tuple[pa.Array, str] | None:
    """The column as lists, if it holds any, and how. A comma parts one if the parts repeat, or are names."""
    texts = column.texts().combine_chunks()
    if column.name.endswith("_seq"):
        return pc.utf8_split_whitespace(texts), "lists"
    if pc.match_substring_regex(texts, r"^(\[.*\])?$").false_count == 0:
        return unbracketed(texts), "lists"
    old = format_1.IN_FORCE.get()
    for separator in "|;>,/":
        if _separates(separator, texts) if not old else pc.match_substring(texts, separator).true_count:
            lists = pc.split_pattern(texts, separator)
            if separator in "|;" and not old and (names := _names_too(texts, separator)) is not None:
                return names, f"lists split at {separator!r} and ','"
            if separator in "|;" or _distinct_parts(lists) < len(texts.unique()):
                return lists, f"lists split at {separator!r}"
            if not old and (whole := _whole_cells(lists, texts)) is not None:
                return pc.if_else(whole, _alone(texts), lists), f"lists split at {separator!r}"
    return None


def unbracketed(texts: pa.Array) -> pa.Array:
    """Lists from texts like ["a", "b"]."""
    unquoted = pc.replace_substring_regex(texts, r"""^\[['"]?|['"]?\]$""", "")
    return pc.split_pattern_regex(unquoted, r"""['"]?, *['"]?""")


def parts_of(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each part's row, and the parts as text."""
    texts = Column("", pa.chunked_array([pc.list_flatten(lists)]), str).texts().fill_null("")
    return pc.list_parent_indices(lists).to_numpy(), pc.utf8_trim_whitespace(texts).combine_chunks()


def is_given(values: pa.Array) -> np.ndarray:
    missing = pa.array(["", "n/a", "#n/a", "nan", "null", "-", "unknown", "(no genres listed)"])
    return np.asarray(pc.invert(pc.is_in(pc.utf8_lower(values), missing)))


def _separates(separator: str, texts: pa.Array) -> bool:
    """The semicolon of "Simon &amp; Schuster" parts nothing."""
    holders = texts.filter(pc.match_substring(texts, separator))
    return bool(pc.match_substring(pc.replace_substring_regex(holders, r"&#?\w+;", ""), separator).true_count)


def _names_too(texts: pa.Array, separator: str) -> pa.Array | None:
    """A few cells with another separator do not keep the commas between names from parting them."""
    listed = pc.match_substring(texts, separator)
    others = pc.if_else(listed, "", texts)
    if pc.match_substring(others, ",").true_count <= listed.true_count:
        return None
    if (whole := _whole_cells(lists := pc.split_pattern(others, ","), others)) is None:
        return None
    return pc.if_else(listed, pc.split_pattern(texts, separator), pc.if_else(whole, _alone(texts), lists))


def _distinct_parts(lists: pa.Array) -> int:
    parts = parts_of(lists)[1].unique()
    return int(is_given(parts).sum())


def _whole_cells(lists: pa.Array, texts: pa.Array) -> np.ndarray | None:
    """Among single names, "Ann Lee, Bo Wu" is two, but "Lee, Ann" and "Acme, Inc." are one.

    A cell is parted if each part has several words or is another row's whole cell. None if few are.
    """
    (rows, parts), several = parts_of(lists), pc.list_value_length(lists).to_numpy() > 1
    singles = texts.filter(~several & is_given(texts))
    if not len(singles) or pc.mean(pc.count_substring(singles, " ")).as_py() + 1 >= _SHORT:
        return None
    named = np.asarray(pc.or_(pc.match_substring(parts, " "), pc.is_in(parts, singles)))
    whole = np.bincount(rows[~named], minlength=len(texts)) > 0
    return whole if 2 * (several & ~whole).sum() >= several.sum() else None


def _alone(texts: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(texts) + 1, dtype=np.int32), texts)
