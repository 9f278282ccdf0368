"""The best columns of each row, known ones left out."""

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.known import Known, check_columns, known_mask, spread
from kgdgl.ops.registration import operator


def top_k(
    scores: Tensor, k: int, known: Known | None = None, ids: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The best scores of each row and their columns, best first; of equal scores the earlier column.

    scores: [queries, columns]; ids: [columns], sorted, or None if column c holds id c.
    Returns two of [queries, k], padded with -inf and -1 where fewer than k are left.
    """
    return _top_k(scores.detach(), k, None if ids is None else ids.int().contiguous(), *spread(known))


def _empty(scores: Tensor, k: int, *_: object) -> tuple[Tensor, Tensor]:
    return scores.new_empty(scores.shape[0], k), scores.new_empty(scores.shape[0], k, dtype=torch.int64)


@operator(fake=_empty)
def _top_k(
    scores: Tensor,
    k: int,
    ids: Tensor | None,
    starts: Tensor | None,
    ends: Tensor | None,
    values: Tensor | None,
) -> tuple[Tensor, Tensor]:
    check_columns(scores, ids, starts, ends, values)
    kernel = kernel_for("top_k", scores)
    if kernel is None:
        return _reference(scores, k, known_mask(scores, ids, starts, ends, values))
    exact = scores.float().contiguous()
    best, columns = _empty(exact, k)
    kernel(exact, ids, starts, ends, values, *scores.shape, k, best, columns)
    return best.to(scores.dtype), columns


def _reference(scores: Tensor, k: int, known: Tensor) -> tuple[Tensor, Tensor]:
    allowed = functional.pad(scores.masked_fill(known | scores.isnan(), -torch.inf), (0, k), value=-torch.inf)
    best, columns = (part[:, :k].clone() for part in allowed.sort(dim=1, descending=True, stable=True))
    return best, columns.masked_fill(best == -torch.inf, -1)
