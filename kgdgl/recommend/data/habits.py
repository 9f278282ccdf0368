"""What tells whether a user will come back for an item that they have had."""

import numpy as np
import torch
from torch import Tensor

from kgdgl.recommend.data.timeline import Timeline

#: The columns of `habits_of`, and the item's trend and loyalty.
HABITS = 11
_PRIOR_BUYERS = 10  # an item's loyalty starts from that of so many buyers of all items


def habits_of(timeline: Timeline, now: float, span: float) -> Tensor:
    """Logarithms that describe each pair, [pairs, 9]. The first is of how often it was liked.

    A user's ages run from `now`, or from their own last like if that is later.
    """
    (places, times), users, size = timeline.occasions, timeline.pairs[:, 0], len(timeline.pairs)
    ends = np.full(timeline.users, now)
    np.maximum.at(ends, users, timeline.last)
    ages, counts = (ends[users[places]] - times) / span, np.bincount(places, minlength=size)
    likes, (visits, missed) = np.bincount(users)[users], _visits(timeline)
    columns = [
        counts,
        *(np.bincount(places, np.exp2(-rate * ages), size) + 0.01 for rate in (2, 8)),
        *((ends[users] - time) / span + 0.02 for time in (timeline.last, timeline.first)),
        1 + missed,
        visits,
        likes,
        np.bincount(users, counts)[users] / likes,
    ]
    return torch.from_numpy(np.stack(columns, axis=1, dtype=np.float32)).log()


def loyalty_of(timeline: Timeline) -> Tensor:
    """For each item, the logarithm of how often those who have it have liked it."""
    items, (places, _) = timeline.pairs[:, 1], timeline.occasions
    sales, buyers = (np.bincount(part, minlength=timeline.items) for part in (items[places], items))
    usual = _PRIOR_BUYERS * len(places) / len(items)
    return torch.from_numpy((sales + usual) / (buyers + _PRIOR_BUYERS)).log().float()


def _visits(timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, at how many times its user liked anything, and how many came after its own last."""
    moments, users = np.unique(timeline.times), timeline.pairs[:, 0].astype(np.int64) << 32
    visits = np.unique(users[timeline.places] | moments.searchsorted(timeline.times))
    ends = visits.searchsorted(users + (1 << 32))
    last = visits.searchsorted(users | moments.searchsorted(timeline.last), "right")
    return ends - visits.searchsorted(users), ends - last
