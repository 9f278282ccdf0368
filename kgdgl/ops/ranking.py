"""Filtered ranks, by counting rivals."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import check_ids, require
from kgdgl.ops.known import Known, check_columns, known_mask, spread
from kgdgl.ops.registration import operator


def filtered_ranks(
    scores: Tensor, answers: Tensor, known: Known | None = None, ids: Tensor | None = None
) -> Tensor:
    """Rank each query's answer among the columns not known to be true.

    scores: [queries, columns]; answers: [queries], a column each; ids: [columns], sorted, or None if
    column c holds id c. Returns float64 [queries], starting at 1.
    """
    check_ids(answers, scores.shape[1], "Answer")
    ids = None if ids is None else ids.int().contiguous()
    better, tied = _count_rivals(scores, answers.int().contiguous(), ids, *spread(known))
    # A model that scores everything alike must land mid-table, not first.
    return 1 + better + tied.double() / 2


def _empty(scores: Tensor, answers: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return torch.empty_like(answers), torch.empty_like(answers)


@operator(fake=_empty)
def _count_rivals(
    scores: Tensor,
    answers: Tensor,
    ids: Tensor | None,
    starts: Tensor | None,
    ends: Tensor | None,
    values: Tensor | None,
) -> tuple[Tensor, Tensor]:
    check_columns(scores, ids, starts, ends, values)
    require(answers.shape == scores.shape[:1])
    kernel = kernel_for("count_rivals", scores)
    if kernel is None:
        return _reference(scores, answers.long()[:, None], known_mask(scores, ids, starts, ends, values))
    out = _empty(scores, answers)
    kernel(scores.float().contiguous(), answers, ids, starts, ends, values, *scores.shape, *out)
    return out


def _reference(scores: Tensor, answers: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    bar, rivals = scores.gather(1, answers), ~known.scatter(1, answers, True)
    better = ~(scores <= bar)  # NaN on either side counts against the answer
    return (better & rivals).sum(1).int(), ((scores == bar) & rivals).sum(1).int()
