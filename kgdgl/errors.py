"""The error that bad input raises."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, name, option or tensor cannot be used. The message gives the cause and the cure."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known words nearest to a mistyped one; empty if none is near."""
    spellings = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), spellings, n=3)
    return f" Did you mean {' or '.join(repr(spellings[name]) for name in nearest)}?" if nearest else ""
