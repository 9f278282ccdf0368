"""What the default recommender does to each node's vector, and how it sums an item's score."""

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.checks import require
from kgdgl.ops.draws import random_below
from kgdgl.ops.fusion import Shapes, fused

_STEPS = 1 << 24  # of a float32 below 1


def _shares_layout(likes: Tensor, log_prior: Tensor, ids: Tensor, *_: object) -> Shapes:
    require(likes.dim() == ids.dim() == 1 and log_prior.numel() == 1)
    return (ids.shape[0], likes.shape[0]), [ids.shape]


@fused(_shares_layout, by=("log_prior",), summed=("log_prior",))
def graph_shares(likes: Tensor, log_prior: Tensor, ids: Tensor, hidden: float, seed: int) -> Tensor:
    """c / (c + likes) for the int64 `ids` of items, and -1 for those past the last item. likes: [items].

    It is 1 just for an id of -1, an item without a like, and a share `hidden` of the others, drawn by id.
    """
    own = functional.pad(likes, (0, 1))[ids.clamp(max=len(likes))]
    seen = (own > 0) & (random_below(seed, ids, 0, _STEPS) >= int(hidden * _STEPS))
    shares = (1 / (1 + own / log_prior.exp())).clamp(max=1 - 1 / _STEPS)
    return shares.masked_fill(~seen, 1).masked_fill(ids >= len(likes), -1)


def _rows_layout(rows: Tensor, shares: Tensor | None, softness: float) -> Shapes:
    require(rows.dim() == 2 and (shares is None or shares.shape == rows.shape[:1]))
    return rows.shape, (rows.shape, rows.shape[:1])


@fused(_rows_layout, by=("rows", "shares"))
def unit_rows(rows: Tensor, shares: Tensor | None, softness: float) -> tuple[Tensor, Tensor]:
    """(1 − share) row / √(|row|² + softness), with a share of 0 by default; and the free rows' |row|².

    A row is free, and stays as it is, if its share is negative. rows: [n, d]; shares: [n].
    """
    squares = rows.square().sum(1)
    shares = torch.zeros_like(squares) if shares is None else shares
    scales = torch.where(shares < 0, 1, (1 - shares) / (squares + softness).sqrt())
    return rows * scales.unsqueeze(1), squares * (shares < 0)


def _scores_layout(direct: Tensor, graph: Tensor, shares: Tensor, rows: Tensor, *rest: Tensor) -> Shapes:
    (size, users), (logs, popularity, offsets) = direct.shape, rest
    require(graph.shape == direct.shape and logs.shape in ((size, 1), (size, users)))
    require(rows.shape == (size, 1) and (offsets is None or offsets.shape == rows.shape))
    require(shares.dim() == 1 and popularity.shape == (2,))
    return (size, users, shares.shape[0], int(logs.shape[1] != 1)), [direct.shape]


@fused(_scores_layout, by=("direct", "graph", "shares", "popularity"), summed=("popularity",))
def mixed_scores(
    direct: Tensor,
    graph: Tensor,
    shares: Tensor,
    rows: Tensor,
    logs: Tensor,
    popularity: Tensor,
    offsets: Tensor | None,
) -> Tensor:
    """direct + g graph + (a logs if g < 1, else b + offset), where g is an item's row of `shares`; 1 for -1.

    direct, graph: [items, users]; int32 rows, offsets: [items, 1]; logs: either shape; popularity: a and b.
    """
    own = functional.pad(shares, (0, 1), value=1)[rows]
    unused = popularity[1] if offsets is None else popularity[1] + offsets.detach()
    return direct + own * graph + torch.where(own < 1, popularity[0] * logs.detach(), unused)
