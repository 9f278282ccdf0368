"""A file as UTF-8, and its lines."""

import io
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from kgdgl.errors import InputError
from kgdgl.tables.folders import opened

logger = logging.getLogger("kgdgl")

MAX_LINE = 1 << 20  # characters
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
_NOT_DATA = re.compile(r"(```\w*|sep=.)\s*$")  # a code fence, and Excel's hint


def utf8(path: Path) -> bytes:
    import charset_normalizer

    # Names need not look like prose, so an empty sample is judged: the first encoding that decodes is taken.
    text = charset_normalizer.from_bytes(
        _content(path), steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    data = b"\0" if text is None else bytes(text.raw) if text.encoding == "utf_8" else text.output()
    if text is None or b"\0" in data[:8]:
        raise InputError(f"{path} is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark.")
    if text.encoding == "cp1252":
        logger.warning("%s is not all UTF-8, so all of it is read as Windows-1252. Check its accents.", path)
    return data.replace("\ufeff".encode(), b"") if b"\xef" in data else data  # joined files have several


def lines_of(data: bytes, origin: str) -> Iterator[str]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), 1):
        if len(line) > MAX_LINE:
            raise _too_long(origin, number)
        yield "" if _NOT_DATA.match(line) else line


def _content(path: Path) -> bytes:
    """The bytes, decompressed. An endless line is refused before it fills the memory."""
    content, size = io.BytesIO(), 4 * MAX_LINE + 1
    with opened(path) as stream:
        while block := stream.read(size):
            if len(block) == size and b"\n" not in block and b"\r" not in block:
                raise _too_long(str(path), content.getvalue().count(b"\n") + 1)
            content.write(block)
    return content.getvalue()


def _too_long(origin: str, number: int) -> InputError:
    return InputError(
        f"{origin}, line {number} is longer than the limit of {MAX_LINE:,} characters. "
        "Check that the file is a table with one row on each line."
    )
