"""One spelling for names that look the same: no outer spaces, plain inner spaces, composed accents."""

import unicodedata
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def spelling(name: Any) -> str:
    """The text of one name."""
    return unicodedata.normalize("NFC", str(name)).replace("\N{NO-BREAK SPACE}", " ").strip()


def spelled(names: pa.ChunkedArray) -> pa.ChunkedArray:
    """`spelling` for a column of text. Only cells that are not ASCII pass through Python."""
    return pa.chunked_array(map(_spelled_chunk, names.chunks), pa.string())


def _spelled_chunk(names: pa.Array) -> pa.Array:
    foreign = pc.invert(pc.string_is_ascii(names))
    if foreign.true_count:
        distinct = names.filter(foreign).dictionary_encode()
        respelled = pa.array(map(spelling, distinct.dictionary.to_pylist()), pa.string())
        names = pc.replace_with_mask(names, foreign, respelled.take(distinct.indices))
    trimmed = pc.ascii_trim_whitespace(names)
    return names if trimmed.nbytes == names.nbytes else trimmed
