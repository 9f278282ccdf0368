"""Progress on standard error: a bar on a terminal, a line now and then in a log."""

import logging
import sys
import time
from typing import Self

from tqdm import tqdm

log = logging.getLogger("kgdgl")
_LINE_SECONDS = 10.0


class Progress:
    """Shown when the `kgdgl` logger lets information through, as the command line has it."""

    def __init__(self, title: str, shown: bool) -> None:
        self._title = title
        self._shown = shown and log.isEnabledFor(logging.INFO)
        self._bar: tqdm | None = None
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self._shown and sys.stderr.isatty():
            layout = f"{self._title} {{percentage:3.0f}}% |{{bar}}| {{desc}}"
            self._bar = tqdm(total=1, bar_format=layout, leave=False, dynamic_ncols=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, done: float, seconds_left: float, status: str) -> None:
        text = f"{status}, {tqdm.format_interval(seconds_left)} left"
        if self._bar is not None:
            self._bar.n = done
            self._bar.set_description_str(text)
        elif self._shown and time.monotonic() - self._logged >= _LINE_SECONDS:
            log.info("%s %.0f%%: %s", self._title, 100 * done, text)
            self._logged = time.monotonic()
