"""Seeded validation and test parts that give nothing away."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kgdgl.data.numbering import among, mixed, sorted_set

logger = logging.getLogger("kgdgl")

TRAIN, VALID, TEST = 0, 1, 2
DEFAULT_SHARE = 0.1
_NEVER = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class HeldOut:
    """Rows of ids. Those in `unknown` have -1 for a name that training never saw; they count as misses."""

    rows: np.ndarray
    unknown: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        known = (rows >= 0).all(1)
        return cls(rows[known], rows[~known])

    def __len__(self) -> int:
        return len(self.rows) + len(self.unknown)

    def joined(self) -> np.ndarray:
        """All the rows; the inverse of `of`."""
        return np.concatenate([self.rows, self.unknown])

    def beyond(self, train: np.ndarray, what: str, origin: str = "training data") -> Self:
        """Without the rows that training has too, unless it has all: then the user means to score those."""
        repeated = among(self.rows, train)
        if not repeated.any():
            return self
        if repeated.sum() == len(self):
            logger.warning("All %s are %s too, so the figures say nothing about new data.", what, origin)
            return self
        logger.warning("%s %s are %s too; they are left out of the figures.", repeated.sum(), what, origin)
        return type(self)(self.rows[~repeated], self.unknown)


def reported(valid: HeldOut, test: HeldOut) -> tuple[str, HeldOut]:
    """The part whose figures a run reports, and its name."""
    return ("test", test) if test else ("validation", valid)


@dataclass(frozen=True)
class Holdout:
    """What to carve from the training data. share: None for the default, which `limit` bounds."""

    share: float | None
    seed: int
    valid: bool
    test: bool
    limit: int

    @classmethod
    def beside(cls, valid: object, test: object, share: float | None, seed: int, limit: int) -> Self:
        """Given validation data, nothing is carved; given test data alone, only validation."""
        carves = valid is None and share != 0
        return cls(share, seed, carves, carves and test is None, limit)

    def size(self, rows: int) -> int:
        """The size of each part."""
        if self.share is None:
            return min(round(rows * DEFAULT_SHARE), self.limit)
        return max(1, round(rows * self.share))

    def lots(self, first: np.ndarray, second: np.ndarray, names: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """A seeded random number for each pair of ids. names: the `name_hashes` of each column.

        It follows from the names, not the ids, so a pair keeps its lot as the data grows, and a model
        that starts from yesterday's has not trained on what is held out today.
        """
        lots = mixed(names[0] + mixed(np.array([self.seed + 1], np.uint64)))[first]
        lots += names[1][second]
        return mixed(lots)

    def drawn(
        self, lots: np.ndarray, needs: Sequence[np.ndarray], eligible: np.ndarray | None = None
    ) -> np.ndarray:
        """The part of each row. Rows with one lot go together, and the lowest lots are held out.

        needs: for each row, ids that must each keep a row in training.
        eligible: only lots with such a row are held out.
        """
        parts = np.full(len(lots), TRAIN, np.int8)
        if not self.valid:
            return parts
        pool = sorted_set(lots.copy() if eligible is None else lots[eligible])
        size = self.size(len(pool))
        at_risk = lots if eligible is None else np.where(_members(lots, pool), lots, _NEVER)
        kept = sorted_set(np.concatenate([_highest(at_risk, ids) for ids in needs]))
        pool = pool[: (1 + self.test) * size + len(kept)]
        pool = pool[~_members(pool, kept)][: (1 + self.test) * size]
        if len(pool):
            rows = np.flatnonzero(lots <= pool[-1])
            rows = rows[_members(lots[rows], pool)]
            parts[rows] = VALID + (np.searchsorted(pool, lots[rows]) % 2 if self.test else 0)
        return parts

    def latest(self, times: np.ndarray) -> np.ndarray:
        """The part of each row: test is the latest, validation comes before it. Equal times stay together."""
        parts = np.full(len(times), TRAIN, np.int8)
        ordered, end, size = np.sort(times), len(times), self.size(len(times))
        for part in [TEST] * self.test + [VALID] * self.valid:
            # Ties at the cut go to the held-out side, but the earliest time always trains.
            start = max(
                np.searchsorted(ordered, ordered[max(0, end - max(1, size))]),
                np.searchsorted(ordered, ordered[0], "right"),
            )
            if size and start < end:
                parts[(times >= ordered[start]) & (parts == TRAIN)] = part
                end = int(start)
        return parts

    def by_class(self, labels: np.ndarray) -> np.ndarray:
        """The part of each row, with the classes in proportion."""
        parts = np.full(len(labels), TRAIN, np.int8)
        size = self.size(len(labels))
        for part in [TEST] * self.test + [VALID] * self.valid:
            rest = np.flatnonzero(parts == TRAIN)
            parts[rest[stratified(labels[rest], size / len(rest), self.seed)]] = part
        return parts


def stratified(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A mask of a seeded share of the rows, with classes in proportion. Each keeps a row outside."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    order = order[1:][labels[order[1:]] == labels[order[:-1]]]
    count = min(round(share * len(labels)), len(order))
    chosen = np.zeros(len(labels), bool)
    chosen[order[((np.arange(count) + 0.5) * len(order) / max(1, count)).astype(int)]] = True
    return chosen


def _highest(lots: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The highest lot of each id. ids: [rows], or [rows, 2] for ids that may stand at either end."""
    highest = np.zeros(int(ids.max()) + 1, np.uint64)
    for column in ids.reshape(len(lots), -1).T:
        np.maximum.at(highest, column, lots)
    return highest


def _members(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return ordered[np.searchsorted(ordered, values).clip(max=len(ordered) - 1)] == values
