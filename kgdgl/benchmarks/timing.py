"""Timing rivals side by side."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    """The seconds that each call took."""

    samples: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """Half the interquartile range, as a share of the median."""
        if len(self.samples) < 2:
            return 0.0
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return (high - low) / 2 / self.median

    def __str__(self) -> str:
        unit, scale = ("s", 1) if self.median >= 1 else ("ms", 1e3)
        figure = f"{self.median:,.0f}" if self.median >= 100 else f"{self.median * scale:.3g}"
        return f"{figure} {unit} ±{self.spread:.0%}"


def side_by_side(
    rivals: Mapping[str, Callable[[], object]], seconds: float = 0.5, rounds: int = 5, warm_up: int = 1
) -> dict[str, Timing]:
    """Time each function, in turns so that a change in the machine's load falls on all alike.

    After `warm_up` calls that are not counted, each has `rounds` turns. A turn is at least one call,
    and lasts `seconds / rounds`.
    """
    for function in rivals.values():
        for _ in range(warm_up):
            function()
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, function in rivals.items():
            samples[name] += _turn(function, seconds / rounds)
    return {name: Timing(times) for name, times in samples.items()}


def in_turn[Input](function: Callable[[Input], object], inputs: Iterable[Input]) -> Callable[[], object]:
    """A rival that takes the next input at each call, so that it does not find its data in the cache."""
    cycle = itertools.cycle(inputs)
    return lambda: function(next(cycle))


def _turn(function: Callable[[], object], seconds: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return times
