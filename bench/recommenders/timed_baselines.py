"""Baselines that know about time. Each is a grid of settings, and a scorer for any of them."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from bench.recommenders.ease import dense, ease_weights
from kgdgl.recommend.data.moment import decayed
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.metrics.exam import Exam, Scorer, popularity

_DAY = 86400
_HALF_LIVES = (1, 2, 4, 7, 14, 30, 90, np.inf)  # in days
_PENALTIES = (100, 300, 1000, 3000, 10000)
_RECENCIES = (0, 0.5)
_TIE = 1e-9  # times the trend, which so orders the items for a user without a history


class Standing:
    """A log up to some moment, and the exam of what came after."""

    def __init__(self, timeline: Timeline, exam: Exam, repeats: bool) -> None:
        self.timeline, self.exam, self.repeats = timeline, exam, repeats
        self.trend, self.ease = cache(self._trend), lru_cache(len(_RECENCIES))(self._ease)
        self._weights = lru_cache(1)(lambda penalty: ease_weights(self._gram, penalty))

    def history(self, weights: np.ndarray | None) -> Tensor:
        """Of the exam's users, [users, items]. weights: one for each of the timeline's pairs."""
        likes = UserItems.of(self.timeline.pairs, self.timeline.users, weights)
        return dense(likes.rows(self.exam.users), self.timeline.items)

    def scorer(self, scores: Tensor) -> Scorer:
        """scores: for the exam's users."""
        return lambda users: scores[torch.searchsorted(self.exam.users, users)]

    def decay(self, times: np.ndarray, days: float) -> np.ndarray:
        return decayed(self.timeline.times.max() - times, days * _DAY)

    def _trend(self, days: float) -> Tensor:
        items, times = self.timeline.sales(self.repeats)
        sales = torch.from_numpy(np.bincount(items, self.decay(times, days), self.timeline.items)).float()
        return sales / sales.mean()

    def _ease(self, penalty: float, recency: float) -> Tensor:
        return self.history((1 + self.timeline.later_likes) ** -recency) @ self._weights(penalty)

    @cached_property
    def _gram(self) -> Tensor:
        likes = dense(UserItems.of(self.timeline.pairs, self.timeline.users), self.timeline.items)
        return likes.T @ likes


@dataclass(frozen=True)
class Baseline:
    """`scorer` takes a `Standing`, and then a value from each of `grid`."""

    scorer: Callable[..., Scorer]
    grid: tuple[tuple[float, ...], ...]

    def figures(self, valid: Standing, test: Standing) -> dict[str, float]:
        """On the test, with the setting that validates best."""

        def taken(standing: Standing, setting: tuple[float, ...]) -> dict[str, float]:
            return standing.exam.taken(self.scorer(standing, *setting), torch.device("cpu")).rankings()

        best = max(itertools.product(*self.grid), key=lambda setting: taken(valid, setting)["ndcg@10"])
        return taken(test, best)


def _bestsellers(standing: Standing, days: float) -> Scorer:
    return popularity(standing.trend(days))


def _ease(standing: Standing, penalty: float, recency: float, days: float) -> Scorer:
    return standing.scorer(standing.ease(penalty, recency) + _TIE * standing.trend(days))


def _trending_ease(standing: Standing, penalty: float, recency: float, days: float, power: float) -> Scorer:
    """The factor is an item's recent sales over those of all time."""
    factor = (standing.trend(days) / (standing.trend(np.inf) + 0.1)) ** power
    return standing.scorer(
        standing.ease(penalty, recency).clamp(min=0) * factor + _TIE * standing.trend(days)
    )


def _own_counts(standing: Standing, own_days: float, days: float, weight: float) -> Scorer:
    """How often the user had each item, decayed, and the trend."""
    (places, times), trend = standing.timeline.occasions, standing.trend(days)
    counts = standing.history(np.bincount(places, standing.decay(times, own_days)))
    return standing.scorer(counts + weight * trend / trend.max())


FIRST_LIKES = {
    "all-time popularity": Baseline(_bestsellers, ((np.inf,),)),
    "recent bestsellers": Baseline(_bestsellers, (_HALF_LIVES,)),
    "EASE": Baseline(_ease, (_PENALTIES, _RECENCIES, (4, 14, 90))),
    "EASE times trend": Baseline(_trending_ease, (_PENALTIES, _RECENCIES, (4, 14, 90), (0.25, 0.5, 1))),
}
REPEATS = {
    "recent bestsellers": FIRST_LIKES["recent bestsellers"],
    "own counts": Baseline(_own_counts, ((np.inf,), (np.inf,), (0.5,))),
    "own counts, decayed, and trend": Baseline(_own_counts, ((30, 90, 270), (4, 14), (0.1, 0.5, 1, 2))),
}
