"""The softmax loss of several targets for each user, against negatives that all users share."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.checks import require
from kgdgl.ops.fusion import Shapes, fused
from kgdgl.ops.known import known_mask

_FLOOR = -50.0  # a rival that every user has, even one who knows all the columns


def _layout(
    logits: Tensor,
    scores: Tensor,
    weights: Tensor,
    corrections: Tensor,
    ids: Tensor,
    users: Tensor,
    *rest: Any,
) -> Shapes:
    launches, periods = rest[2:]
    require(
        launches is None or (periods is not None and periods.shape == scores.shape and periods.shape[1] > 0)
    )
    require(logits.dim() == scores.dim() == 2 and corrections.shape == ids.shape == logits.shape[1:])
    require(scores.shape == weights.shape and users.shape == scores.shape[:1] == logits.shape[:1])
    return (*logits.shape, scores.shape[1]), (users.shape, logits.shape, scores.shape)


@fused(_layout, by=("logits", "scores"), kept=2)
def target_losses(
    logits: Tensor,
    scores: Tensor,
    weights: Tensor,
    corrections: Tensor,
    ids: Tensor,
    users: Tensor,
    offsets: Tensor,
    items: Tensor,
    launches: Tensor | None,
    periods: Tensor | None,
) -> Tensor:
    """Each user's weighted sum of their targets' losses. The rivals are the columns that the user lacks.

    logits: [n, columns]; scores, weights: [n, targets]; corrections, and the sorted int32 ids: [columns];
    users: int64 [n], rows of the CSR `offsets` and sorted int32 `items`. Returns [n].
    Given int32 `launches` [items] and `periods` [n, targets], what came after the first target is no rival.
    """
    known = known_mask(logits, ids, offsets[users], offsets[users + 1], items)
    if launches is not None and periods is not None:
        known = known | (launches[ids] > periods[:, :1])
    rivals = functional.pad(
        (logits + corrections.detach()).masked_fill(known, -torch.inf), (0, 1), value=_FLOOR
    )
    return (weights.detach() * functional.softplus(rivals.logsumexp(1, keepdim=True) - scores)).sum(1)
