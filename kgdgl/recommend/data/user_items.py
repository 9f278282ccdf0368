"""Each user's items, sorted, as CSR rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.known import Known
from kgdgl.ops.like_draws import nth_absent, split_likes
from kgdgl.ops.membership import are_known
from kgdgl.sampling.seeds import fresh_seed


@dataclass(frozen=True, eq=False)
class UserItems:
    """User u has `items[offsets[u]:offsets[u + 1]]`, which are sorted and distinct.

    offsets: int64 [users + 1]; items: int32 [pairs]; weights: float32 [pairs], or None if all are 1.
    habits: float32 [pairs, columns], what tells whether each will be liked again.
    """

    offsets: Tensor
    items: Tensor
    weights: Tensor | None = None
    habits: Tensor | None = None

    @classmethod
    def of(cls, pairs: np.ndarray, users: int, weights: np.ndarray | None = None) -> "UserItems":
        """From [n, 2] (user, item) in any order. A repeated pair counts once, with its first weight."""
        keys = pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]
        if (keys[1:] <= keys[:-1]).any():
            keys, first = np.unique(keys, return_index=True)
            weights = None if weights is None else weights[first]
        offsets = keys.searchsorted(np.arange(users + 1) << 32)
        held = None if weights is None else torch.tensor(weights, dtype=torch.float32)
        return cls(torch.from_numpy(offsets), torch.from_numpy(keys.astype(np.int32)), held)

    def __len__(self) -> int:
        return len(self.items)

    def to(self, device: torch.device) -> "UserItems":
        details = (None if part is None else part.to(device) for part in (self.weights, self.habits))
        return UserItems(self.offsets.to(device), self.items.to(device), *details)

    @cached_property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    def counts(self, num_items: int) -> Tensor:
        """How many users have each item, as float32."""
        return torch.bincount(self.items, minlength=num_items).float()

    def known(self, users: Tensor) -> Known:
        """The users' items, as the ranking and loss operators take them."""
        return Known(self.offsets[users], self.offsets[users + 1], self.items)

    def rows(self, users: Tensor) -> "UserItems":
        """The same for some users, numbered by their position."""
        lengths = self.offsets[users + 1] - self.offsets[users]
        offsets = functional.pad(lengths.cumsum(0), (1, 0))
        places = (self.offsets[users] - offsets[:-1]).repeat_interleave(lengths)
        places += torch.arange(len(places), device=places.device)
        details = (None if part is None else part[places] for part in (self.weights, self.habits))
        return UserItems(offsets, self.items[places], *details)

    def none(self) -> "UserItems":
        """The same users, without any item."""
        return UserItems(torch.zeros_like(self.offsets), self.items[:0])

    def pairs(self) -> np.ndarray:
        """int32 [n, 2]."""
        return torch.stack([torch.repeat_interleave(self.lengths.int()), self.items], dim=1).cpu().numpy()

    def contains(self, users: Tensor, items: Tensor) -> Tensor:
        """Whether each of `users` [n] has each of their own `items` [n, m]. It does not wait for a GPU."""
        return are_known(items, self.known(users))

    def places(self, users: Tensor, items: Tensor) -> Tensor:
        """Where these pairs, which must be present, stand in `items`."""
        return torch.searchsorted(self._keys, users.long() << 32 | items)

    def absent(self, users: Tensor, num_items: int, uniform: Tensor) -> Tensor:
        """Turn numbers in [0, 1) into items drawn evenly from those each user lacks; -1 if there is none.

        users and `uniform` broadcast.
        """
        free = num_items - self.lengths[users]
        ranks = torch.minimum((uniform.double() * free).long(), free - 1)
        return nth_absent(users, self.offsets, self.items, num_items, ranks)

    def window(self, users: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Up to `size` of each user's items, evenly spread from a random start, and their weights.

        Both are [users, size]; the items are padded with -1 and the weights with 0.
        """
        return split_likes(users, self.offsets, self.items, self.weights, None, None, size, 0, fresh_seed())[
            :2
        ]

    @cached_property
    def _keys(self) -> Tensor:
        return torch.repeat_interleave(self.lengths) << 32 | self.items
