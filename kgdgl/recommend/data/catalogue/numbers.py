"""A catalogue's prices, sizes and dates as numbers."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data import format_1
from kgdgl.tables.column import Column
from kgdgl.tables.roles import words

_DATED = r"\b(date|added|created|launched|listed|published|released?|updated)\b"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\.?"
_SERIAL_DAYS = 10_000, 73_050  # a spreadsheet's numbers for 1927 and 2099
_LONGEST = 64  # bytes of a number or a date; the patterns are slow on prose
_CODES = r"\b(id|code|zip|postcode|isbn|ean)\b"
_ALSO_CODES = r"\b(isbn|issn|ean|upc|gtin|asin|sku|mpn|barcode|zipcode|imdb|tmdb)(id|\d*)\b"
_LONG_CODE = r"^(\d{9}[\dXx]|\d{11,})$"


def holds_codes(column: Column) -> bool:
    """Whether a column's numbers have no order: it is named like an id, or they are as long as an ISBN."""
    name = " ".join(words(column.name))
    if re.search(_CODES, name) or format_1.IN_FORCE.get():
        return bool(re.search(_CODES, name))
    if re.search(_ALSO_CODES, name):
        return True
    texts = column.texts()[:1000]
    long = pc.match_substring_regex(texts.filter(pc.not_equal(texts, "")), _LONG_CODE)
    return (pc.mean(long).as_py() or 0) > 0.9 and not re.search(rf"{_DATED}|time", name)


def numbers_of(column: Column) -> np.ndarray:
    """Numbers, without currency signs and separators of thousands; a date gives its year. Else NaN."""
    cells = column.texts().combine_chunks()
    encoded = pc.if_else(pc.greater(pc.binary_length(cells), _LONGEST), "", cells).dictionary_encode()
    texts = pc.utf8_normalize(encoded.dictionary, "NFKC")
    for pattern, plain in (
        (r"^(\d{4})[-/]\d\d?[-/]\d\d?([T ].*)?$", r"\1"),
        (rf"^(?:\d\d?[-./ ](?:\d\d?|\pL{{3,9}})[-./ ]|{_MONTH} \d\d?,? )(\d{{4}})( \d\d?:.*)?$", r"\1"),
        (r"[\p{Sc}% ]", ""),
        (r"^([1-9]\d{0,2}),(\d{3})$", r"\1\2"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, plain)
    digits = pc.if_else(pc.match_substring_regex(texts, r"\d"), texts, "").take(encoded.indices)
    numbers = Column(column.name, pa.chunked_array([digits]), column.where).numbers_or_nan()
    return _years(numbers) if _holds_serial_dates(column.name, numbers[np.isfinite(numbers)]) else numbers


def _holds_serial_dates(name: str, numbers: np.ndarray) -> bool:
    """A spreadsheet saves a date that has lost its format as a count of days."""
    if not len(numbers) or not re.search(_DATED, " ".join(words(name))):
        return False
    return bool(np.median(numbers) > _SERIAL_DAYS[0] and numbers.max() <= _SERIAL_DAYS[1])


def _years(days: np.ndarray) -> np.ndarray:
    return pd.to_datetime(days.clip(0), unit="D", origin="1899-12-30").year.to_numpy(float)
