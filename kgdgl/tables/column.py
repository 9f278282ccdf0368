"""One column of a user's table, read as names, numbers or times."""

import os
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.errors import InputError
from kgdgl.tables.spelling import may_hold, spelled

type Source = str | os.PathLike[str] | pd.DataFrame

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SHORTENED = r"^\d(\.\d+)?E\+(1[1-9]|2\d)$"  # how spreadsheets save a long number
_DOUBTFUL = r"^\D*[1-9]\d{0,2}\.\d{3}\D*$"
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_TOTALS = ("total", "totals", "grand total", "sum")
_SAMPLE = 1000


@dataclass(frozen=True)
class Column:
    """Cells of any Arrow type. `where(row)` gives a row's file and line, for messages.

    decimal: the file's format says that a point is decimal.
    """

    name: str
    values: pa.ChunkedArray
    where: Callable[[int], str]
    decimal: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The same column of several files, end to end."""
        starts, places = np.cumsum([0, *map(len, parts)]), [part.where for part in parts]

        def where(row: int) -> str:
            part = int(np.searchsorted(starts, row, "right")) - 1
            return places[part](row - int(starts[part]))

        alike = len({part.values.type for part in parts}) == 1
        values = [part.values if alike else part.texts() for part in parts]
        chunks = [chunk for part in values for chunk in part.chunks]
        return cls(parts[0].name, pa.chunked_array(chunks, values[0].type), where, parts[0].decimal)

    def where_true(self, kept: np.ndarray) -> Self:
        """Some of the rows, which still know their lines."""
        if kept.all():
            return self
        where = self.where
        values = self.values.filter(kept)
        return type(self)(self.name, values, lambda row: where(np.flatnonzero(kept)[row]), self.decimal)

    def refuse(self, bad: Any, problem: str) -> None:
        """Raise at the first row where `bad` is true. `problem` may show that row's {value}."""
        if (bad := np.asarray(bad)).any():
            row = int(bad.argmax())
            shown = problem.replace("{value}", repr(self.values[row].as_py())[:200])
            raise InputError(f"{self.where(row)}, column {self.name}: {shown}")

    def texts(self) -> pa.ChunkedArray:
        """The cells as text; an empty one is ""."""
        if self.values.type == pa.string():
            return self.values
        if pa.types.is_nested(self.values.type):
            raise InputError(f"{self.where(0)}, column {self.name}: a cell must hold one value, not several.")
        if not pa.types.is_floating(self.values.type):
            try:
                return spelled(self.values.cast(pa.string()).fill_null(""))
            except pa.ArrowException:
                raise InputError(f"{self.where(0)}, column {self.name}: save the column as text.") from None
        numbers = self.values.to_numpy().astype(np.float64)
        whole = (numbers == np.floor(numbers)) & (abs(numbers) < 2.0**63)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(np.isnan(numbers), "", pc.if_else(whole, digits, self.values.cast(pa.string())))

    def names(self) -> pa.ChunkedArray:
        """The cells as text, none of them empty or rounded."""
        rounded = "{value} is a long id that has been rounded. Export the column again, as text."
        if pa.types.is_floating(self.values.type):
            numbers = self.values.to_numpy()
            self.refuse(abs(numbers) >= 10.0 ** np.finfo(numbers.dtype).precision, rounded)
        texts = self.texts()
        self.refuse(pc.equal(texts, ""), "the cell is empty. Fill it in, or remove the row.")
        if may_hold(texts, b"E+"):
            self.refuse(pc.match_substring_regex(texts, _SHORTENED), rounded)
        return texts

    def refuse_summaries(self, known: Callable[[list[str]], bool] = lambda _: False) -> None:
        """Raise if a report's row of units or of totals would be a name. known: whether it is one anyway."""
        if self.values.type != pa.string() or len(self) < 2:
            return
        for row, marks, what in (0, ("-",), "units"), (len(self) - 1, _TOTALS, "totals"):
            name = self.values[row].as_py()
            if name.lower() not in marks or known([name]):
                continue
            if pc.sum(pc.equal(self.values, name)).as_py() == 1:
                raise InputError(f"{self.where(row)}: {name!r} starts a row of {what}. Remove the row.")

    def refuse_doubtful_points(self) -> None:
        """Among whole numbers 1.250 may stand for 1250, unless another cell shows the decimal mark."""
        if self.decimal or self.values.type != pa.string() or not may_hold(self.values, b"."):
            return
        for cells in self.values[:_SAMPLE], self.values:  # the first rows usually settle it
            marked = pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))
            if not pc.all(pc.match_substring_regex(cells.filter(marked), _DOUBTFUL), min_count=0).as_py():
                return
        if pc.any(marked).as_py() and pc.any(pc.match_substring_regex(cells, r"^\D*\d+\D*$")).as_py():
            cure = "Remove the point if it parts thousands, or add a 0 if it is decimal."
            self.refuse(marked, f"{{value}} can be read in two ways. {cure}")

    def numbers(self) -> np.ndarray:
        """The cells as finite float64. True and yes are 1; false and no are 0."""
        self.refuse_doubtful_points()
        numbers = self.numbers_or_nan()
        self.refuse(~np.isfinite(numbers), "{value} is not a number. Write it like 1234.5, or drop its row.")
        return numbers

    def numbers_or_nan(self) -> np.ndarray:
        try:
            return self.values.cast(pa.float64(), safe=False).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            texts = _without_grouping(pc.utf8_lower(pc.utf8_normalize(self.texts(), "NFKD")))
        for word, digit in _TRUTHS.items():
            texts = pc.if_else(pc.equal(texts, word), digit, texts)
        return pc.if_else(pc.match_substring_regex(texts, NUMBER), texts, "nan").cast(pa.float64()).to_numpy()

    def times(self) -> np.ndarray:
        """Numbers as they are, or dates as seconds since 1970."""
        if len(self) and re.match(NUMBER, str(self.values[0].as_py())):
            return self.numbers()
        texts = self.texts().combine_chunks().dictionary_encode()
        rows = texts.indices.to_numpy()
        seconds, *others = _date_readings(texts.dictionary)
        self.refuse(
            np.isnan(seconds)[rows], "{value} is not a date like the others. Write it like 2024-01-31."
        )
        for other in others:
            differs = (other != seconds)[rows]
            self.refuse(differs, "{value} may have the day or the month first. Write it like 2024-01-31.")
        return seconds[rows]

    def matrix(self, read: Callable[["Column"], np.ndarray]) -> np.ndarray:
        """[rows, width] from cells that each hold a list, or a text like "1 2" or "[1, 2]"."""
        lists = self.values
        if not pa.types.is_nested(lists.type):
            lists = pc.split_pattern_regex(pc.utf8_trim(self.texts(), "[] "), r"\s*[\s,;|]\s*")
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        width = int(lengths[0])
        self.refuse(
            lengths != width, f"the first row lists {width} values and this one does not. Even them out."
        )
        cells = Column(
            self.name, pc.list_flatten(lists), lambda cell: self.where(cell // width), decimal=True
        )
        return read(cells).reshape(len(self), width)


def _without_grouping(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers written like 1234.5. 1,234 is left alone unless another cell shows the decimal mark."""
    spaced = pc.match_substring_regex(texts, r"^[-+]?\d{1,3}( \d{3})+([.,]\d+)?$")
    for mark, group in ((",", "[. ]"), (r"\.", "[, ]")):
        fitting = pc.match_substring_regex(texts, rf"^[-+]?(\d+|\d{{1,3}}({group}\d{{3}})+)({mark}\d+)?$")
        telling = rf"{mark}(\d{{1,2}}|\d{{4,}})$|{group}\d{{3}}({mark}|{group})"
        if pc.any(pc.and_(fitting, pc.match_substring_regex(texts, telling))).as_py():
            plain = pc.replace_substring(pc.replace_substring_regex(texts, group, ""), ",", ".")
            return pc.if_else(fitting, plain, texts)
    return pc.if_else(spaced, pc.replace_substring(texts, " ", ""), texts)


def _date_readings(texts: pa.Array) -> list[np.ndarray]:
    """Seconds since 1970, or NaN, under each order of day and month that reads the most dates."""

    def seconds(**how: Any) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            dates = pd.to_datetime(texts.to_pandas(), errors="coerce", utc=True, **how)
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()

    if pc.match_substring_regex(texts[:1], r"^\d{4}\D").true_count:
        return [seconds(format="ISO8601")]
    if pc.match_substring_regex(texts[:1], r"\pL{3}.*\d{4}").true_count:  # the month has its name
        return [seconds(format="mixed")]
    readings = [seconds(dayfirst=False), seconds(dayfirst=True)]
    fewest = min(np.isnan(reading).sum() for reading in readings)
    return [reading for reading in readings if np.isnan(reading).sum() == fewest]
