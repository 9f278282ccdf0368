"""The loss of a batch of queries against candidates that they share."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.known import Known, spread
from kgdgl.ops.l1_distance import l1_gradients, l1_scores
from kgdgl.ops.loss_gradient import loss_gradient
from kgdgl.ops.precision import summing_dtype
from kgdgl.ops.products import product
from kgdgl.ops.registration import refuse_second_order

_TILE_CELLS = {"cpu": 1 << 22, "cuda": 1 << 27}
_MIN_TILE_ROWS = 512  # fewer, and summing the tiles' candidate gradients rivals the products


@dataclass(frozen=True)
class Targets:
    """What is true of each query.

    answers: [queries], the id of the answer; known: other true ids;
    ids: [candidates], sorted, repeats allowed; None if candidate c is id c.
    """

    answers: Tensor
    known: Known | None = None
    ids: Tensor | None = None

    def packed(self) -> "Targets":
        """With ids as the kernels read them."""
        ids = None if self.ids is None else self.ids.int().contiguous()
        return Targets(self.answers.int().contiguous(), self.known, ids)

    def of(self, queries: slice) -> "Targets":
        return Targets(self.answers[queries], self.known and self.known.of(queries), self.ids)


@dataclass(frozen=True)
class LossForm:
    """binary: cross-entropy on each candidate, not a softmax; l1: logits are minus the L1 distance,
    not dot products; dtype: that of the matrix products, by default the queries'."""

    binary: bool = False
    smoothing: float = 0.0
    l1: bool = False
    dtype: torch.dtype | None = None


_SOFTMAX = LossForm()


def candidate_loss(
    queries: Tensor,
    candidates: Tensor,
    positives: Tensor,
    targets: Targets,
    bias: Tensor | None = None,
    form: LossForm = _SOFTMAX,
) -> Tensor:
    """The mean over the queries of each one's loss, without a [queries, candidates] tensor.

    queries: [queries, d]; candidates: [candidates, d]; positives: [queries], the answers' scores;
    bias: [candidates], added to the logits (minus the log of each one's expected count, if sampled).
    Softmax sets each positive against the candidates that are not true. The binary loss labels the
    true candidates 1 and the rest 0, takes the mean over the candidates, and ignores `positives`.
    """
    return _CandidateLoss.apply(queries, candidates, positives, bias, targets, form)


def logit_loss(logits: Tensor, positives: Tensor, targets: Targets, form: LossForm = _SOFTMAX) -> Tensor:
    """`candidate_loss` for logits [queries, candidates] that no kernel here can compute."""
    grads, fixed = (each.detach().contiguous().clone() for each in (logits, positives))
    losses, positive_grads = _to_gradient(grads, None, targets.packed(), fixed, form)
    slopes = (grads * logits).sum(1) + positive_grads * positives  # its gradient is that of the losses
    return (losses + (slopes - slopes.detach())).mean()


def true_candidates(targets: Targets, count: int) -> Tensor:
    """[queries, count]: which candidates are true. The binary loss pulls just those up, with no wait."""
    grads = torch.zeros(len(targets.answers), count, device=targets.answers.device)
    _to_gradient(grads, None, targets.packed(), grads.new_zeros(len(grads)), LossForm(binary=True))
    return grads < 0


def _to_gradient(
    logits: Tensor, bias: Tensor | None, targets: Targets, positives: Tensor, form: LossForm
) -> tuple[Tensor, Tensor]:
    ids, known = (targets.ids, targets.answers), spread(targets.known)
    return loss_gradient(logits, bias, *ids, *known, positives, form.binary, form.smoothing)


class _CandidateLoss(torch.autograd.Function):
    """Finds the gradients on the way forward, while each tile of logits is still in the cache."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        candidates: Tensor,
        positives: Tensor,
        bias: Tensor | None,
        targets: Targets,
        form: LossForm,
    ) -> Tensor:
        exact = summing_dtype(queries.dtype)
        dtype = exact if form.l1 else form.dtype or queries.dtype
        left, right = queries.to(dtype), candidates.to(dtype)
        bias = None if bias is None else bias.to(exact).contiguous()
        targets, positives = targets.packed(), positives.to(exact).contiguous()

        parts, candidate_grads = [], None
        bias_grads = torch.zeros_like(bias) if bias is not None and ctx.needs_input_grad[3] else None
        with torch.autocast(queries.device.type, enabled=False):
            for rows in _tiles(len(left), len(right), queries.device):
                tile = l1_scores(left[rows], right) if form.l1 else product(left[rows], right.T)
                losses, positive_grads = _to_gradient(tile, bias, targets.of(rows), positives[rows], form)
                if form.l1:
                    query_grads, share = l1_gradients(left[rows], right, tile)
                else:
                    query_grads, share = product(tile, right), product(tile.T, left[rows])
                parts.append((losses, positive_grads, query_grads))
                candidate_grads = share if candidate_grads is None else candidate_grads.to(exact).add_(share)
                if bias_grads is not None:
                    bias_grads += tile.sum(0)
        losses, positive_grads, query_grads = (
            parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
        )
        ctx.save_for_backward(query_grads, candidate_grads, positive_grads, bias_grads)
        return losses.mean()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        saved = ctx.saved_tensors
        scale = (grad / len(saved[0]))[None]  # with a dimension, it also widens bfloat16 to its own type
        return (*(None if part is None else part * scale for part in saved), None, None)


def _tiles(queries: int, candidates: int, device: torch.device) -> list[slice]:
    rows = max(_MIN_TILE_ROWS, _TILE_CELLS.get(device.type, 1 << 25) // max(candidates, 1))
    return [slice(first, first + rows) for first in range(0, max(queries, 1), rows)]
