"""Values as text that a terminal, a page or a spreadsheet shows and never acts on."""

import math
import re
import unicodedata
from typing import Any

# Control codes, line separators and the marks that reverse the direction of text. Tab and newline are apart,
# since they are harmless in a message or a quoted cell.
CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
FORMULA = r"^\s*[-=+@]|^\t"

_CONTROL = re.compile(f"[{CONTROLS}]")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def printable(text: str) -> str:
    """`text` with its control characters spelled out. The spelling is JSON's, so JSON stays exact."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def spreadsheet_text(text: str) -> str:
    """`text` behind an apostrophe where a spreadsheet would run it as a formula. Numbers are left alone."""
    is_formula = re.match(FORMULA, text) and not _NUMBER.fullmatch(text)
    return printable(f"'{text}" if is_formula else text)


def width(text: str) -> int:
    """The columns that `text` takes in a terminal: two for a wide character, none for an accent."""
    if text.isascii():
        return len(text)
    shown = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in shown)


def cell(value: Any) -> str:
    """A value on one line, rounded for reading."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:.3g}" if 0 < abs(value) < 1e-3 else f"{value:.{4 if abs(value) < 100 else 1}f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    return printable(str(value)).replace("\n", "\\n").replace("\t", "\\t")
