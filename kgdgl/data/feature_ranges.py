"""Bringing features into float32 so that neither a large offset nor a far outlier hides the rest."""

import logging
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kgdgl.data import format_1

logger = logging.getLogger("kgdgl")

_SAMPLED_ROWS = 4096
# In units of a column's spread. float32 has seven digits, so at this offset it keeps three of the spread.
_LARGE_OFFSET, _FAR_OUTLIER, _INLIER = 1e4, 10, 3


class Range(NamedTuple):
    """A column's values lie within `reach` of `median`, and all but its outliers within `edge`."""

    column: int
    median: float
    edge: float
    reach: float
    centred: bool

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Distances past the edge grow by their logarithm, to twice the edge, so their order is kept."""
        offsets = values.astype(np.float64) - self.median
        if self.reach > self.edge:
            far = abs(offsets) > self.edge
            excess = np.log(abs(offsets[far]) / self.edge) / np.log(self.reach / self.edge)
            offsets[far] = np.sign(offsets[far]) * self.edge * (1 + excess)
        return offsets if self.centred else offsets + self.median


@dataclass(frozen=True)
class FeatureRanges:
    """The ranges of the columns that need care. The others are only narrowed."""

    ranges: tuple[Range, ...] = ()

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray | None = None) -> Self:
        """values: [n, F], finite. rows: those that count, if not all."""
        if format_1.IN_FORCE.get():
            return cls()
        rows = np.arange(len(values)) if rows is None else rows
        sample = values[rows[:: 1 + len(rows) // _SAMPLED_ROWS]].T.astype(np.float64, order="C")
        found = map(_range, range(len(sample)), sample, values.min(0), values.max(0))
        ranges = tuple(filter(None, found))
        if drawn_in := sum(each.reach > each.edge for each in ranges):
            logger.info("Far outliers are drawn in, keeping their order, in %d feature columns.", drawn_in)
        return cls(ranges)

    def narrowed(self, values: np.ndarray) -> np.ndarray:
        """float32 [n, F]."""
        narrow = values.astype(np.float32)
        for each in self.ranges:
            narrow[:, each.column] = each.apply(values[:, each.column])
        return narrow


def _range(column: int, sample: np.ndarray, least: float, most: float) -> Range | None:
    median = float(np.partition(sample, len(sample) // 2)[len(sample) // 2])
    distances = np.sort(abs(sample[sample != median] - median))
    if not len(distances):
        return None
    # Among the distinct distances, a code for "missing" counts once however many rows have it.
    spread = min(each[(len(each) - 1) * 9 // 10] for each in (distances, np.unique(distances)))
    reach = float(max(most - median, median - least))
    edge = float(distances[distances <= _INLIER * spread][-1]) if reach > _FAR_OUTLIER * spread else reach
    centred = bool(abs(median) > _LARGE_OFFSET * spread)
    return Range(column, median, edge, reach, centred) if centred or reach > edge else None
