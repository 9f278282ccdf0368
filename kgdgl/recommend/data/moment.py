"""What a log's times say at one moment: which items sell now, and which of a user's likes are recent."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.recommend.data.habits import habits_of, loyalty_of
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.store.saved import Saved

_FAINTEST = 1e-6  # what the oldest sale still counts, so that items that no longer sell keep an order


class Ageing(NamedTuple):
    """half_life: of a sale's part in the trend. span: how long the later half of the first likes took.

    Both are in the log's unit of time. A like with k later ones weighs (1 + k) ** -recency in a history.
    """

    half_life: float
    recency: float
    span: float


@dataclass(frozen=True, eq=False)
class Moment:
    """trend: [items], the decayed sales. loyalty: [items], with repeats alone; see `loyalty_of`.

    launch: the trend of the items that have lately begun to sell, which stands in for a new one's.
    """

    now: float
    ageing: Ageing
    launch: float
    trend: Tensor
    loyalty: Tensor | None

    @classmethod
    def ending(cls, timeline: Timeline, ageing: Ageing, repeats: bool) -> Self:
        """The moment of a timeline's last like."""
        now, (items, times) = timeline.end, timeline.sales(repeats)
        trend = np.bincount(items, decayed(now - times, ageing.half_life), timeline.items)
        first = np.full(timeline.items, np.inf)
        np.minimum.at(first, items, times)
        launch = np.average(trend, weights=decayed(now - first, ageing.half_life) * (first < np.inf))
        loyalty = loyalty_of(timeline) if repeats else None
        return cls(now, ageing, float(launch), torch.from_numpy(trend).float(), loyalty)

    @classmethod
    def restored(cls, saved: Saved, prefix: str, items: int) -> Self | None:
        if f"{prefix}trend" not in saved:
            return None
        now, *ageing, launch = saved.tensor(f"{prefix}moment", 5, dtype=torch.float64).tolist()
        loyalty = saved.tensor(f"{prefix}loyalty", items) if f"{prefix}loyalty" in saved else None
        return cls(now, Ageing(*ageing), launch, saved.tensor(f"{prefix}trend", items), loyalty)

    def tensors(self) -> dict[str, Tensor | None]:
        moment = torch.tensor([self.now, *self.ageing, self.launch], dtype=torch.float64)
        return {"moment": moment, "trend": self.trend, "loyalty": self.loyalty}

    def with_new_items(self, count: int) -> Self:
        """They have not sold, and their buyers will be as loyal as most."""
        loyalty = self.loyalty
        if loyalty is not None:
            loyalty = functional.pad(loyalty, (0, count), value=float(loyalty.median()))
        return replace(self, trend=functional.pad(self.trend, (0, count)), loyalty=loyalty)

    def histories(self, timeline: Timeline) -> UserItems:
        """The likes of a timeline's users, who need not be those of the log, weighed as of this moment."""
        weights = timeline.weights()
        if self.ageing.recency:
            weights = (1 + timeline.later_likes) ** -self.ageing.recency * (1 if weights is None else weights)
        likes = UserItems.of(timeline.pairs, timeline.users, weights)
        if self.loyalty is None:
            return likes
        shares = self.trend * (self.trend.count_nonzero() / self.trend.sum())
        by_item = torch.stack([(shares + 0.1).log(), self.loyalty], dim=1)[likes.items]
        return replace(likes, habits=torch.cat([habits_of(timeline, self.now, self.ageing.span), by_item], 1))


def decayed(ages: np.ndarray, half_life: float) -> np.ndarray:
    return np.exp2(ages.clip(0) / -half_life).clip(_FAINTEST)
