"""Holding back Ctrl-C and SIGTERM until a checkpoint is written."""

import signal
import threading
from types import FrameType
from typing import Any, Self


class HeldSignals:
    """Notes the first signal and delivers it when the block ends. A second Ctrl-C is delivered at once."""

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
        if self.number and kind in (None, KeyboardInterrupt):
            signal.raise_signal(self.number)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.number == number == signal.SIGINT:
            self.number = 0
            raise KeyboardInterrupt
        self.number = number
