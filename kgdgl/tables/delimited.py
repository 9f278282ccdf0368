"""Delimited text. Arrow reads regular files; the csv module, which counts lines, reads the rest."""

import codecs
import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kgdgl.errors import InputError
from kgdgl.tables.folders import opened
from kgdgl.tables.grid import TOP, Grid, Line, Start, filled
from kgdgl.tables.roles import Layout
from kgdgl.tables.spelling import spelled

MAX_LINE = 1 << 20  # characters
_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf_8", "cp1252"]  # in order of preference
_BLOCK = 1 << 16
_NOT_DATA = re.compile(r"(```\w*|sep=.)\s*$")  # a code fence, and Excel's hint
_SAMPLE = 200


@dataclass(frozen=True)
class _Text:
    path: Path
    encoding: str
    separator: str = "\t"
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL

    def lines(self, strict: bool = True) -> Iterator[Line]:
        """The rows that are not blank."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        rows = csv.reader(
            self._text(), delimiter=self.separator, quoting=self.quoting, skipinitialspace=True, strict=strict
        )
        number = 1
        try:
            for cells in rows:
                if rows.line_num > number and self.separator == "\t" and "\t" in "".join(cells):
                    raise csv.Error("a quote swallows whole rows")
                if filled(cells):
                    yield number, cells
                number = rows.line_num + 1
        except csv.Error as error:
            raise _BadQuotes(
                f"{self.path}, line {number}: the quotes do not pair up ({error}). "
                'Put the whole value in quotes, and write a quote inside it as "".'
            ) from None

    def top(self) -> list[Line]:
        try:
            return list(itertools.islice(self.lines(), _SAMPLE))
        except _BadQuotes:
            return _Text(self.path, self.encoding, self.separator, csv.QUOTE_NONE).top()

    def _text(self) -> Iterator[str]:
        with io.TextIOWrapper(opened(self.path), self.encoding, "surrogateescape", newline="") as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise InputError(
                        f"{self.path}, line {number} is longer than the limit of {MAX_LINE:,} characters. "
                        "Check that the file is a table with one row on each line."
                    )
                if not line.isascii() and re.search("[\udc80-\udcff]", line):
                    raise InputError(
                        f"{self.path}, line {number} is in another encoding. Save it all as UTF-8."
                    )
                line = line.strip() if self.separator == " " else line
                yield "" if _NOT_DATA.match(line) else line.removeprefix("\ufeff")


class _BadQuotes(InputError):
    pass


def read_delimited(path: Path, layout: Layout) -> Grid:
    text = _separated(path, _encoding(path), layout)
    start = Start.of(text.top(), layout, str(path))
    try:
        cells = _regular_cells(text, start) or start.cells(text.lines(), str(path))
    except _BadQuotes:
        if text.separator not in "\t ":
            raise
        text = _Text(path, text.encoding, text.separator, csv.QUOTE_NONE)  # here quotes are part of the names
        cells = start.cells(text.lines(), str(path))

    def place(row: int) -> str:
        try:
            return f"line {next(itertools.islice(start.body(text.lines(strict=False)), row, None))[0]}"
        except (OSError, StopIteration):  # the file has changed since it was read
            return f"row {row + 1}"

    return Grid(str(path), start.header, cells, place)


def _encoding(path: Path) -> str:
    """UTF-16 by its mark; otherwise judged on the first block that is not plain ASCII."""
    with opened(path) as stream:
        top = stream.read(_BLOCK)
        if top.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf_16"
        if b"\0\n\0" in top:
            raise InputError(f"{path} looks like UTF-16 without a byte-order mark. Save it as UTF-8.")
        blocks = itertools.chain([top], iter(lambda: stream.read(_BLOCK), b""))
        sample = next((block for block in blocks if not block.isascii()), b"")
        # The sample must not end inside a character.
        sample += re.split(b"[\0-\x7f]", stream.read(4 * MAX_LINE), maxsplit=1)[0]
    # Names need not look like prose, and may mention a charset, so any encoding that decodes will do.
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not matches:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return min((name for match in matches for name in match.could_be_from_charset), key=_ENCODINGS.index)


def _separated(path: Path, encoding: str, layout: Layout) -> _Text:
    """The separator under which a header appears, or else the one that splits the most rows alike."""

    def fit(text: _Text) -> tuple[bool, float]:
        top = [cells for _, cells in text.top()]
        widths = Counter(len(cells) for cells in top if len(cells) >= max(2, len(layout.required)))
        share = max(widths.values(), default=0) / max(1, len(top))
        named = any(len(cells) > 1 and layout.is_header(cells) for cells in top[:TOP])
        return named and share > 0, share

    fits = {text: fit(text) for text in (_Text(path, encoding, separator) for separator in _SEPARATORS)}
    best = max(fits, key=fits.__getitem__)
    if len(layout.required) == 1 and not layout.wide:  # a list of names, which may hold commas
        whole = _Text(path, encoding)
        is_list = layout.known and layout.known.has_any(cells[0] for _, cells in whole.top())
        return best if not is_list and (fits[best][0] or fits[best][1] == 1) else whole
    if fits[best][1] > 0:
        return best
    short = [text for text in fits if any(len(cells) > 1 for _, cells in text.top())]
    return short[0] if short else _Text(path, encoding, " ")


def _regular_cells(text: _Text, start: Start) -> list[pa.ChunkedArray] | None:
    """The body as columns, or None if any row is ragged, blank, very long or oddly quoted."""
    names = [str(position) for position in range(start.width)]
    try:
        with opened(text.path) as stream:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=start.skipped,
                    encoding=text.encoding,
                    block_size=MAX_LINE // 2,  # Arrow refuses a line that spans three blocks
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=text.separator, quote_char=text.separator not in "\t " and '"'
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    except (pa.ArrowInvalid, UnicodeError):
        return None
    cells = [spelled(column) for column in table.columns]
    if any(_may_be_misquoted(chunk) for column in cells for chunk in column.chunks):
        return None
    for row in filter(None, ([""] * start.width, start.header)):
        if (same := _rows_equal_to(cells, row)) is not None:
            cells = [column.filter(pc.invert(same)) for column in cells]
    return cells


def _may_be_misquoted(cells: pa.Array) -> bool:
    held = cells.buffers()[2].to_pybytes()
    if b"\n" in held or b"\r" in held or "\ufeff".encode() in held or b"```" in held:
        return True
    return b'"' in held and pc.starts_with(cells, '"').true_count > 0


def _rows_equal_to(cells: list[pa.ChunkedArray], row: list[str]) -> pa.ChunkedArray | None:
    if not pc.any(pc.equal(cells[0], row[0])).as_py():
        return None
    return functools.reduce(pc.and_, map(pc.equal, cells, row))
