"""Messages on standard error, and which process of several may speak."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator

from kgdgl.report.safe_text import printable

log = logging.getLogger("kgdgl")


def is_first_process(rank: str = "RANK") -> bool:
    """False in all but one of the processes that torchrun starts; with LOCAL_RANK, one on each machine."""
    return "WORLD_SIZE" not in os.environ or os.environ.get(rank, "0") == "0"


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        # Looked up each time: a progress bar replaces sys.stderr to keep messages above itself.
        with contextlib.suppress(BrokenPipeError):
            print(label + printable(record.getMessage()), file=sys.stderr, flush=True)


@contextlib.contextmanager
def shown_messages() -> Iterator[None]:
    """Show the library's messages while a command runs."""
    handler, level = _StandardError(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
