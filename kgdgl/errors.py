"""The errors that bad input raises."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# How torch's allocators, CUDA, cuBLAS and cuFFT say it. All raise a RuntimeError.
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|_ALLOC_FAILED")


class InputError(ValueError):
    """A file, name, option or tensor cannot be used. The message gives the cause and the cure."""


class ProcessError(InputError):
    """A refusal that the other processes under torchrun may not meet, so this one has to report it."""


@contextmanager
def refusing_without_memory() -> Iterator[None]:
    """Turn torch's failure to allocate into a refusal with a cure."""
    try:
        yield
    except RuntimeError as error:
        if not _NO_MEMORY.search(str(error)):
            raise
        raise ProcessError(
            "The job ran out of memory. Try a smaller --batch-size, --dim or --neighbors, fewer queries at "
            f"once, or another --device. The cause: {'. '.join(str(error).splitlines()[0].split('. ')[:3])}"
        ) from error


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known words nearest to a mistyped one; empty if none is near."""
    spellings = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), spellings, n=3)
    return f" Did you mean {' or '.join(repr(spellings[name]) for name in nearest)}?" if nearest else ""
