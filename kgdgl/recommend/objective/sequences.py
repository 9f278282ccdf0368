"""Examples from a log with times: a run of a user's likes are targets, and those before it the history."""

import numpy as np
import torch
from torch import Tensor

from kgdgl.ops.like_draws import split_in_time
from kgdgl.recommend.data.moment import Ageing, decayed
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.objective.history_examples import Examples, Splitter
from kgdgl.sampling.seeds import fresh_seed

_MAX_PERIODS, _MIN_PERIODS, _TREND_CELLS = 128, 8, 1 << 24


class Sequences(Splitter):
    """Only the likes from `since` on are targets. Time is cut into periods with equal numbers of sales.

    trends: [periods + 1, items], at each period's start and last at the end, on the scale of the likes.
    launches: [items], the period of each one's first sale.
    """

    def __init__(
        self, likes: UserItems, timeline: Timeline, ageing: Ageing, repeats: bool, since: float
    ) -> None:
        device, users = likes.items.device, timeline.pairs[:, 0]
        recent = np.bincount(users[timeline.first >= since], minlength=timeline.users)
        super().__init__(likes, torch.from_numpy(recent).to(device))
        sold, times = timeline.sales(repeats)
        starts, trends = _trends(sold, times, timeline.items, ageing.half_life)
        launches = np.full(timeline.items, len(starts))
        np.minimum.at(launches, sold, starts.searchsorted(times, "right") - 1)
        order, weights = _in_time(timeline), timeline.weights()
        periods = starts.searchsorted(timeline.first, "right") - 1
        trends *= len(likes) / trends.sum(1, keepdim=True).clamp(min=1e-9)
        self.trends, self.launches = trends.to(device), torch.from_numpy(launches).int().to(device)
        self._items, self._periods = (
            torch.from_numpy(part[order]).int().to(device) for part in (timeline.pairs[:, 1], periods)
        )
        weights = np.ones(len(order), np.float32) if weights is None else weights[order] / weights.mean()
        self._strengths = torch.from_numpy(weights).to(device)
        self._recency = torch.arange(1.0, self.window + 1, device=device) ** -ageing.recency

    def split(self, rows: Tensor) -> Examples:
        users, likes = self.owners[rows], (self._likes.offsets, self._items, self._strengths, self._periods)
        rule = self._asked, self._counts, self._weights, self._recency
        return Examples(users, *split_in_time(users, *likes, *rule, self.targets, fresh_seed()))

    def asking(self, users: Tensor, targets: Tensor, weights: Tensor) -> Examples:
        examples = super().asking(users, targets, weights)
        return examples._replace(periods=torch.full_like(targets, len(self.trends) - 1, dtype=torch.int32))


def _in_time(timeline: Timeline) -> np.ndarray:
    """The pairs by user, then by time. Those of one time are shuffled, or the items' ids would order them."""
    shuffled = np.random.default_rng(0).permutation(len(timeline.pairs))
    ranks = np.empty(len(shuffled), np.int64)
    ranks[shuffled[timeline.first[shuffled].argsort(kind="stable")]] = np.arange(len(ranks))
    return (timeline.pairs[:, 0].astype(np.int64) << 32 | ranks).argsort()


def _trends(items: np.ndarray, times: np.ndarray, count: int, half_life: float) -> tuple[np.ndarray, Tensor]:
    """When each period starts, and the decayed sales before that, and last those of all."""
    periods = min(_MAX_PERIODS, max(_MIN_PERIODS, _TREND_CELLS // count))
    starts = np.unique(np.quantile(times, np.arange(periods) / periods, method="lower"))
    ends, own = np.append(starts[1:], times.max()), starts.searchsorted(times, "right") - 1
    sales = np.bincount(
        (own + 1) * count + items, decayed(ends[own] - times, half_life), (len(ends) + 1) * count
    )
    trends = torch.from_numpy(sales).float().view(-1, count)
    for period, kept in enumerate(decayed(ends - starts, half_life)):
        trends[period + 1].add_(trends[period], alpha=kept)
    return starts, trends
