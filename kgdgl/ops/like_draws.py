"""Drawing from each user's likes, and from the items that they lack.

`users` are int64 rows of the CSR `offsets`, whose int32 `items` are distinct, and sorted unless they are in
order of time. A draw depends on the seed and the user's position alone.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.checks import require
from kgdgl.ops.draws import random_below
from kgdgl.ops.fusion import Shapes, fused


def _absent_layout(
    users: Tensor, offsets: Tensor, items: Tensor, limit: int, count: int, seed: int
) -> Shapes:
    require(users.dim() == 1)
    return users.shape, [(users.shape[0], count)]


@fused(_absent_layout, dtypes=(torch.int32,))
def absent_items(users: Tensor, offsets: Tensor, items: Tensor, limit: int, count: int, seed: int) -> Tensor:
    """Items below `limit`, drawn evenly from those that each user lacks, [users, count]; -1 for none."""
    rows, draws = (torch.arange(size, device=users.device) for size in (len(users), count))
    ranks = random_below(seed, rows[:, None], draws, limit - offsets.diff()[users, None])
    return nth_absent(users[:, None], offsets, items, limit, ranks).int()


def nth_absent(users: Tensor, offsets: Tensor, items: Tensor, limit: int, ranks: Tensor) -> Tensor:
    """The item of each rank among those that its user lacks; -1 for none. Users and ranks broadcast."""
    owners = torch.repeat_interleave(lengths := offsets.diff(), output_size=len(items))
    # Each pair's user, and how many smaller items the user lacks.
    gaps = (owners << 32) + items - (torch.arange(len(items), device=items.device) - offsets[owners])
    below = torch.searchsorted(gaps, (users.long() << 32) + ranks, right=True) - offsets[users]
    return torch.where(lengths[users] < limit, ranks + below, -1)


def _split_layout(users: Tensor, offsets: Tensor, items: Tensor, *rest: Any) -> Shapes:
    strengths, counts, scales, window, draws, _ = rest
    require(
        users.dim() == 1 and 0 <= draws <= window and (strengths is None or strengths.shape == items.shape)
    )
    require(not draws or counts.shape == scales.shape == (offsets.shape[0] - 1,))
    return users.shape, [(users.shape[0], window)] * 2 + [(users.shape[0], draws)] * 2


@fused(_split_layout, dtypes=(torch.int32, torch.float32) * 2)
def split_likes(
    users: Tensor,
    offsets: Tensor,
    items: Tensor,
    strengths: Tensor | None,
    counts: Tensor | None,
    scales: Tensor | None,
    window: int,
    draws: int,
    seed: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A history [users, window] and its weights, then `draws` targets from among it and their weights.

    The window is evenly spread from a random start. A user's first `counts[user]` (int32) targets leave the
    history, and weigh `scales[user]` times their strength; the others weigh 0. So does a missing like,
    which is -1.
    """
    rows, slots = (torch.arange(size, device=users.device) for size in (len(users), window))
    lengths = offsets.diff()[users, None]
    spread = (slots * lengths + random_below(seed, rows[:, None], 0, lengths)) // window
    places = torch.where(
        slots < lengths, offsets[users, None] + torch.where(lengths > window, spread, slots), -1
    )
    for draw in range(draws):
        others = draw + random_below(
            seed, rows, 1 + draw, (lengths[:, 0].clamp(max=window) - draw).clamp(min=0)
        )
        places[rows, others], places[:, draw] = places[:, draw].clone(), places[rows, others]
    history, weights = functional.pad(items, (0, 1), value=-1)[places], (places >= 0).float()
    weights = weights if strengths is None else functional.pad(strengths, (0, 1))[places]
    if counts is None or scales is None:
        return history, weights, history[:, :0], weights[:, :0]
    asked = slots < counts[users, None].clamp(max=draws)
    targets = history[:, :draws], (weights * asked * scales[users, None])[:, :draws]
    return history.masked_fill(asked, -1), weights * ~asked, *targets


def _time_layout(users: Tensor, offsets: Tensor, items: Tensor, *rest: Any) -> Shapes:
    strengths, periods, asked, counts, scales, recency, draws, _ = rest
    require(users.dim() == recency.dim() == 1 and strengths.shape == periods.shape == items.shape)
    require(asked.shape == counts.shape == scales.shape == (offsets.shape[0] - 1,))
    size, window = users.shape[0], recency.shape[0]
    return (size, window), [(size, window)] * 2 + [(size, draws)] * 3


@fused(_time_layout, dtypes=(*(torch.int32, torch.float32) * 2, torch.int32))
def split_in_time(
    users: Tensor,
    offsets: Tensor,
    items: Tensor,
    strengths: Tensor,
    periods: Tensor,
    asked: Tensor,
    counts: Tensor,
    scales: Tensor,
    recency: Tensor,
    draws: int,
    seed: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """As `split_likes`, for `items` in order of time, and last the targets' int32 `periods`.

    The targets run on from one of the user's last `asked[user]` (int64) likes, and those that weigh 0 repeat
    that one. The history is the likes before it, latest first, with strengths times `recency` [window].
    """
    rows, ages, slots = (torch.arange(n, device=users.device) for n in (len(users), len(recency), draws))
    begin, end = offsets[users, None], offsets[users + 1, None]
    # A user's first like has no history, and is a target only if it is their one like.
    choices = torch.minimum(asked[users, None], end - begin - 1).clamp(min=1)
    start = end - 1 - random_below(seed, rows[:, None], 0, choices)
    chosen = (slots < counts[users, None]) & (start + slots < end)
    history, targets = (
        places.masked_fill(places < begin, -1) for places in (start - 1 - ages, start + slots * chosen)
    )
    items = functional.pad(items, (0, 1), value=-1)
    strengths, periods = functional.pad(strengths, (0, 1)), functional.pad(periods, (0, 1))
    weights = strengths[targets] * chosen * scales[users, None]
    return items[history], strengths[history] * recency, items[targets], weights, periods[targets]
