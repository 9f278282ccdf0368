"""The likes of a log with their times, as they stood at any moment."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from kgdgl.data.numbering import keys

_STRAY = 0.002  # of the events, at most


@dataclass(frozen=True, eq=False)
class Timeline:
    """pairs: the distinct likes, int32 [n, 2], sorted. An event is one time at which a pair was liked.

    For each event: its place in `pairs`, its time and its strength. guests: the items and the times of the
    likes that name no user.
    """

    users: int
    items: int
    pairs: np.ndarray
    places: np.ndarray
    times: np.ndarray
    strengths: np.ndarray | None
    guests: tuple[np.ndarray, np.ndarray] = field(default_factory=lambda: (np.empty(0, int), np.empty(0)))

    @classmethod
    def of(cls, rows: np.ndarray, times: np.ndarray, strengths: np.ndarray | None, *sizes: int) -> Self:
        """From a (user, item) row for each event. sizes: how many users and items there are."""
        _, first, places = np.unique(keys(list(rows.T), sizes), return_index=True, return_inverse=True)
        return cls(sizes[0], sizes[1], rows[first], places, times, strengths)

    def before(self, cut: float) -> Self:
        if cut == np.inf:
            return self
        kept, events, guests = self.first < cut, self.times < cut, self.guests[1] < cut
        places = (np.cumsum(kept, dtype=np.int32) - 1)[self.places[events]]
        strengths = None if self.strengths is None else self.strengths[events]
        theirs = self.guests[0][guests], self.guests[1][guests]
        return type(self)(
            self.users, self.items, self.pairs[kept], places, self.times[events], strengths, theirs
        )

    @cached_property
    def end(self) -> float:
        """The last time, but for a few far beyond the rest, such as a mistyped year."""
        middle, late = np.quantile(self.times, (0.5, 1 - _STRAY), method="lower")
        return float(self.times[self.times <= late + (late - middle) / 10].max())

    @cached_property
    def first(self) -> np.ndarray:
        """When each pair was first liked."""
        first = np.full(len(self.pairs), np.inf)
        np.minimum.at(first, self.places, self.times)
        return first

    @cached_property
    def last(self) -> np.ndarray:
        last = np.full(len(self.pairs), -np.inf)
        np.maximum.at(last, self.places, self.times)
        return last

    @cached_property
    def occasions(self) -> tuple[np.ndarray, np.ndarray]:
        """The events' places and times, where two rows of one order count once."""
        moments, ranks = np.unique(self.times, return_inverse=True)
        packed = np.unique(self.places.astype(np.int64) << 32 | ranks)
        return packed >> 32, moments[packed & 0xFFFFFFFF]

    def sales(self, repeats: bool) -> tuple[np.ndarray, np.ndarray]:
        """The items and times that make popularity: first likes, or with `repeats` all, and the guests'."""
        places, times = self.occasions if repeats else (slice(None), self.first)
        items = self.pairs[:, 1][places]
        return np.concatenate([items, self.guests[0]]), np.concatenate([times, self.guests[1]])

    @cached_property
    def later_likes(self) -> np.ndarray:
        """For each pair, how many of its user's were liked after it. One of the same time counts half."""
        packed = self.pairs[:, 0].astype(np.int64) << 32 | np.unique(self.last, return_inverse=True)[1]
        _, groups, sizes = np.unique(packed, return_inverse=True, return_counts=True)
        ends = np.bincount(self.pairs[:, 0], minlength=self.users).cumsum()
        return (ends[self.pairs[:, 0]] - (sizes.cumsum() - (sizes - 1) / 2)[groups]).astype(np.float32)

    def weights(self) -> np.ndarray | None:
        return None if self.strengths is None else like_weights(self.places, self.strengths, len(self.pairs))


def like_weights(places: np.ndarray, strengths: np.ndarray, likes: int) -> np.ndarray:
    """A like weighs as its strongest row, damped, because play counts span five orders of magnitude."""
    strongest = np.zeros(likes, np.float32)
    np.maximum.at(strongest, places, strengths)
    return np.log1p(strongest)
