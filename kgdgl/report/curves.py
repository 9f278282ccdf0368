"""Learning curves as coordinates for the page's SVG.

A plotting library would take longer to import than a small model takes to train.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_MOST_POINTS = 400


@dataclass(frozen=True)
class Curve:
    """A line and its axes' labelled ticks. Positions are shares of the plot, from its lower left corner."""

    title: str
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def curve(history: Sequence[Mapping[str, Any]], key: str, title: str) -> Curve | None:
    """The values under `key` against the epoch, or None if there are none."""
    pairs = np.array([(entry["epoch"], entry.get(key)) for entry in history], float).reshape(-1, 2)
    pairs = pairs[np.isfinite(pairs[:, 1])]
    if not len(pairs):
        return None
    pairs = pairs[np.linspace(0, len(pairs) - 1, min(len(pairs), _MOST_POINTS)).round().astype(int)]
    xs, x_ticks = _axis(pairs[:, 0], low=0)
    ys, y_ticks = _axis(pairs[:, 1], low=pairs[:, 1].min())
    return Curve(title, list(zip(xs, ys, strict=True)), x_ticks, y_ticks)


def _axis(values: np.ndarray, low: float) -> tuple[list[float], list[tuple[float, str]]]:
    """The values' positions on an axis with about five round ticks, and those ticks."""
    rough = (values.max() - low or abs(low) or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= rough)
    first = math.floor(low / step)
    count = max(math.ceil(values.max() / step) - first, 1)
    ticks = [(tick / count, f"{(first + tick) * step:g}") for tick in range(count + 1)]
    return ((values / step - first) / count).tolist(), ticks
