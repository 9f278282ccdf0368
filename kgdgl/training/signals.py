"""Holding back Ctrl-C and SIGTERM until a checkpoint is written."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self


class Interrupted(KeyboardInterrupt):
    """Unwinds a run that a signal has stopped. `number` is 0 if the signal came to another process."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


@contextmanager
def delivering_signals() -> Iterator[None]:
    """Hand a held signal to its usual handler, once the block has tidied up."""
    try:
        yield
    except Interrupted as interruption:
        if interruption.number:
            signal.raise_signal(interruption.number)
        raise KeyboardInterrupt from None


class HeldSignals:
    """Notes a signal, for the block to act on. A second Ctrl-C interrupts at once."""

    def __init__(self) -> None:
        self.number = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self.number and kind is None:
            raise Interrupted(self.number)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.number == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.number = number
