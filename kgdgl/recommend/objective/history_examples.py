"""The default recommender's examples: a user, with their likes split at random into history and targets."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.like_draws import split_likes
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.sampling.seeds import fresh_seed

_MAX_TARGETS, _MAX_WINDOW = 32, 160
_MANY_LIKES = 1_000_000
_ACTIVITY_POWER = 0.5  # a user with n likes counts as much as n to this power


class Examples(NamedTuple):
    """history: [n, window], padded with -1; targets: [n, targets], padded with a weight of 0.

    periods: [n, targets], the row of the trends that held for each target, where there are times.
    """

    users: Tensor
    history: Tensor
    history_weights: Tensor
    targets: Tensor
    target_weights: Tensor
    periods: Tensor | None = None


class Splitter:
    """`owners` is each example's user. A user has as many as make each of their likes a target once."""

    def __init__(self, likes: UserItems, asked: Tensor | None = None) -> None:
        """asked: [users], how many of each one's likes may be targets, if not all."""
        self._likes, lengths = likes, likes.lengths
        self._asked = lengths if asked is None else asked
        # A smaller share of targets ranks a little better, and makes for more examples in an epoch.
        share = 0.25 if len(likes) < _MANY_LIKES else 0.4
        self.targets = min(_MAX_TARGETS, math.ceil(1.25 * share * len(likes) / int(lengths.count_nonzero())))
        self.window = min(_MAX_WINDOW, int(lengths.max()), 16 * self.targets)
        self._counts = (share * lengths).ceil().clamp(1, self.targets).int()
        repeats = (self._asked / self._counts).round().maximum(self._asked.clamp(max=1))
        self.owners = torch.repeat_interleave(repeats.long())
        # What one target of each user weighs, so that an example's weights sum to 1 on average.
        standing = lengths.float() ** _ACTIVITY_POWER * (self._asked / lengths.clamp(min=1))
        self._weights = standing * (len(self.owners) / standing.sum()) / (repeats * self._counts).clamp(min=1)

    def split(self, rows: Tensor) -> Examples:
        """The examples `rows`, freshly drawn. No target is in its own history."""
        users, likes = self.owners[rows], self._likes
        rule = self._counts, self._weights, self.window, self.targets
        return Examples(
            users, *split_likes(users, likes.offsets, likes.items, likes.weights, *rule, fresh_seed())
        )

    def asking(self, users: Tensor, targets: Tensor, weights: Tensor) -> Examples:
        """Examples whose targets come from elsewhere, so that all training likes are history."""
        history = self._likes.window(users, self.window)
        return Examples(users, *history, targets, weights * self._weights[users, None])
