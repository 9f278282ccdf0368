"""What a user's functions are told after each validation, and how they stop a run."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kgdgl.errors import InputError


@dataclass(frozen=True)
class Report:
    """step, epoch, seconds: since the run began. loss: the mean since the last validation.

    stage: "main", or "paths" for a link predictor's path model. metrics: empty without validation data.
    """

    step: int
    epoch: float
    seconds: float
    stage: str
    loss: float
    metrics: dict[str, float]

    @property
    def valid(self) -> float | None:
        """The figure that chooses the best weights."""
        return next(iter(self.metrics.values()), None)

    def row(self) -> dict[str, Any]:
        """Its entry in a model's history."""
        fields = {name: value for name, value in vars(self).items() if name != "metrics"}
        return fields | {"valid": self.valid} | self.metrics


type Callback = Callable[[Report], object]


def checked_callbacks(given: Callback | Iterable[Callback] | None) -> list[Callback]:
    listed: list[Any] = [] if given is None else list(given) if isinstance(given, Iterable) else [given]
    if not all(map(_takes_a_report, listed)):
        raise InputError(f"callbacks must be a list of functions that take a report, not {given!r}.")
    return listed


def _takes_a_report(callback: Any) -> bool:
    try:
        inspect.signature(callback, follow_wrapped=False).bind(None)
    except TypeError:
        return False
    except ValueError:  # a built-in that does not say
        pass
    return True


def asks_to_stop(callbacks: Sequence[Callback], report: Report) -> bool:
    """Each one is called. Only True stops a run, so a logger's return value cannot do so by accident."""
    answers = [callback(report) for callback in callbacks]
    # A comparison by NumPy or torch gives a truth value of its own type.
    return any((answer.tolist() if hasattr(answer, "tolist") else answer) is True for answer in answers)
