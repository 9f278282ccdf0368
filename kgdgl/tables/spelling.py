"""One spelling for names that look the same: no outer spaces, plain inner spaces, composed accents."""

import logging
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

logger = logging.getLogger("kgdgl")

_EXACT = 10**15  # a float at or past this may be a rounded id
_TYPED_BY_HAND = 200_000  # more names than this come from a program


def spelling(name: Any) -> str:
    """The text of one name. A whole number is the same name in a tensor, or where pandas made it a float."""
    if isinstance(name, float) and name.is_integer() and abs(name) < _EXACT:
        name = int(name)
    elif getattr(name, "shape", None) == () and isinstance(name.item(), int):
        name = name.item()
    text = str(name).encode(errors="surrogateescape").decode(errors="replace")  # as a shell may pass it
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()


def cell_text(cell: Any) -> str:
    """`spelling`, but a number whose last digits may be lost takes a form that no name may have."""
    return f"{cell:.14E}" if isinstance(cell, int | float) and abs(cell) >= _EXACT else spelling(cell)


def qualified(name: Any) -> str:
    """The text of a name, or of a (type, name) pair as "type::name"."""
    return "::".join(map(spelling, name)) if isinstance(name, tuple) else spelling(name)


def spelled(names: pa.ChunkedArray) -> pa.ChunkedArray:
    """`spelling` for a column of text. Only cells that are not ASCII pass through Python."""
    return pa.chunked_array(map(_spelled_chunk, names.chunks), pa.string())


def other_spellings[T: (pa.Array, pa.ChunkedArray)](names: T) -> T:
    """12347 for 12347.0, as pandas writes ids in a column with gaps, and the reverse. Other names stay."""
    whole = pc.match_substring_regex(names, r"^(0|[1-9]\d{0,14})(\.0)?$")
    longer = pc.binary_join_element_wise(names, ".0", "")
    other = pc.if_else(pc.ends_with(names, ".0"), pc.utf8_slice_codeunits(names, 0, -2), longer)
    return pc.if_else(whole, other, names)


def may_hold(texts: pa.ChunkedArray, *parts: bytes) -> bool:
    """A quick look at a column's bytes: False only if no cell has any of these parts."""
    held = (chunk.buffers()[2].to_pybytes() for chunk in texts.chunks if len(chunk))
    return any(part[:1] in chunk and part in chunk for chunk in held for part in parts)


def warn_of_twins(*groups: pa.Array) -> None:
    """Names that differ only in case, width or a final full stop stay apart, but may be slips."""
    for names in (names.unique() for names in groups if len(names) <= _TYPED_BY_HAND):
        loose = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(names, "NFKD")), ".")
        counts = loose.value_counts()
        shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
        if len(shared):
            twins = names.filter(pc.equal(loose, shared[0])).to_pylist()[:3]
            what = "Some names differ only in case, width or a full stop"
            logger.warning("%s, such as %s (%d in all). Each counts as its own.", what, twins, len(shared))


def _spelled_chunk(names: pa.Array) -> pa.Array:
    held = np.frombuffer(names.buffers()[2] or b"", np.int8)
    if held.min(initial=127) > ord(" "):  # as signed bytes: ASCII without spaces
        return names
    foreign = pc.invert(pc.string_is_ascii(names))
    if foreign.true_count:
        distinct = names.filter(foreign).dictionary_encode()
        respelled = pa.array(map(spelling, distinct.dictionary.to_pylist()), pa.string())
        names = pc.replace_with_mask(names, foreign, respelled.take(distinct.indices))
    trimmed = pc.ascii_trim_whitespace(names)
    return names if trimmed.nbytes == names.nbytes else trimmed
