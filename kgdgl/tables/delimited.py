"""Delimited text. Arrow reads regular files; the csv module, which is strict about quotes, reads the rest."""

import dataclasses
import importlib.util
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kgdgl.errors import InputError
from kgdgl.tables.grid import Grid
from kgdgl.tables.roles import Layout
from kgdgl.tables.rows import SAMPLE, TOP, Row, Start, filled
from kgdgl.tables.spelling import may_hold
from kgdgl.tables.text import MAX_LINE, lines_of, utf8

# The csv module's limit on a cell holds for the whole process, so we raise that of an instance of our own.
_spec: Any = importlib.util.find_spec("_csv")
_csv: Any = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(MAX_LINE)

_COLONS = "\x1f"  # stands for "::", since both readers take a single character


class _BadQuotes(InputError):
    pass


@dataclasses.dataclass(frozen=True)
class _Text:
    data: bytes
    origin: str
    separator: str

    @property
    def has_escapes(self) -> bool:
        return b"\\" in self.data and b'\\"' in self.data  # one byte is much the quicker to rule out

    def parsed[T](self, take: Callable[[Iterator[Row]], T], lenient: bool = False) -> T:
        """Quotes are doubled inside quotes, or follow a backslash, or among tabs are part of the names."""
        quotings: list[dict[str, str | None]] = [{}, {"escapechar": "\\"}, {"quotechar": None}]
        possible = self.separator != _COLONS, self.has_escapes, lenient or self.separator not in ",;|"
        errors = []
        for quoting in itertools.compress(quotings, possible):
            try:
                return take(self._rows(**quoting))
            except _BadQuotes as error:
                errors.append(error)
        raise errors[0]

    def top(self) -> list[Row]:
        return self.parsed(lambda rows: list(itertools.islice(rows, SAMPLE)), lenient=True)

    def _rows(self, **quoting: str | None) -> Iterator[Row]:
        lines = lines_of(self.data, self.origin)
        if self.separator in (" ", _COLONS):
            lines = (line.strip() if self.separator == " " else line.replace("::", _COLONS) for line in lines)
        rows = _csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True, **quoting)
        number = 1
        try:
            for cells in rows:
                if rows.line_num > number and self.separator == "\t" and "\t" in "".join(cells):
                    raise _csv.Error("a quote swallows whole rows")
                if filled(cells):
                    yield number, cells
                number = rows.line_num + 1
        except _csv.Error as error:
            raise _BadQuotes(
                f"{self.origin}, line {number}: the quotes do not pair up ({error}). "
                'Put the whole value in quotes, and write a quote inside it as "".'
            ) from None


def read_delimited(path: Path, layout: Layout) -> Grid:
    text = _separated(utf8(path), str(path), layout)
    start = Start.of(text.top(), layout, text.origin, spaced=text.separator == " ")
    grid = _regular(text, start) or text.parsed(start.grid)
    return dataclasses.replace(grid, decimal=text.separator == ",")


def _separated(data: bytes, origin: str, layout: Layout) -> _Text:
    """The separator under which a header appears, or else the one that splits the most rows alike."""

    def fit(separator: str) -> tuple[bool, float, bool]:
        rows = [cells for _, cells in _Text(data, origin, separator).top()]
        widths = Counter(len(cells) for cells in rows if len(cells) >= max(2, len(layout.required)))
        named = bool(widths) and any(len(cells) > 1 and layout.is_header(cells) for cells in rows[:TOP])
        return named, max(widths.values(), default=0) / max(1, len(rows)), any(cells[1:] for cells in rows)

    def knows(separator: str, titles: bool = False) -> bool:
        return layout.knows((cells[0] for _, cells in _Text(data, origin, separator).top()), titles)

    fits = {separator: fit(separator) for separator in "\t;,|"}
    best = max(fits, key=fits.__getitem__)
    named, share, splits = fits[best]
    if len(layout.required) == 1 and not layout.wide:  # a list of names, which may hold commas
        is_list = not (named or share == 1) or knows("\t", titles=not named)
        return _Text(data, origin, "\t" if is_list else best)
    best = best if splits else " "
    # "gene::7" is a name, so "::" must follow a number or a known name, or split the rows the best.
    if b"::" in data[:4096] and best != "\t":
        is_keyed = len(layout.required) == 1 and layout.known is not None  # such a table's titles have spaces
        colons, rival = (knows(_COLONS), fit(_COLONS), is_keyed), (knows(best), fit(best), best != " ")
        if re.match(rb"\d+::", data) or colons > rival:
            return _Text(data, origin, _COLONS)
    return _Text(data, origin, best)


def _regular(text: _Text, start: Start) -> Grid | None:
    """The table, or None if any row is ragged, very long or oddly quoted."""
    if start.lists or text.has_escapes or b"```" in text.data[-9:] or "\n" in "".join(start.header or ()):
        return None
    data = text.data.replace(b"::", _COLONS.encode()) if text.separator == _COLONS else text.data
    names, size = list(map(str, range(start.width))), MAX_LINE // 2  # Arrow refuses a line in three blocks
    quote = text.separator in ",;|" and '"'
    try:
        cells = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(use_threads=False, block_size=size, skip_rows=start.skipped, column_names=names),
            csv.ParseOptions(delimiter=text.separator, quote_char=quote, ignore_empty_lines=False),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    if text.separator != _COLONS and b'"' in data and any(map(_may_be_misquoted, cells)):
        return None
    return start.above(cells, range(start.skipped, start.skipped + len(cells[0])))


def _may_be_misquoted(cells: pa.ChunkedArray) -> bool:
    opening = may_hold(cells, b'"') and pc.any(pc.starts_with(pc.ascii_ltrim_whitespace(cells), '"')).as_py()
    return opening or may_hold(cells, b"\n", b"\r")
