"""TransE's score between every query and every candidate, with no [queries, candidates, d] tensor."""

from typing import Any

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import differentiable, operator

_REFERENCE_VALUES = 2**24  # differences that the reference holds at once


def _empty_scores(queries: Tensor, candidates: Tensor) -> Tensor:
    if queries.dim() != 2 or queries.shape[1:] != candidates.shape[1:]:
        raise InputError(
            f"Queries and candidates must be matrices of one width, not {list(queries.shape)} "
            f"and {list(candidates.shape)}."
        )
    return queries.new_empty(queries.shape[0], candidates.shape[0], dtype=_precision(queries))


@operator(fake=_empty_scores)
def l1_scores(queries: Tensor, candidates: Tensor) -> Tensor:
    """Minus the L1 distances. queries: [B, d]; candidates: [C, d]. Returns [B, C], in float32 at least."""
    out = _empty_scores(queries, candidates)
    queries, candidates = queries.to(out.dtype).contiguous(), candidates.to(out.dtype).contiguous()
    kernel = kernel_for("l1_scores", queries)
    if kernel is None:
        return torch.neg(torch.cdist(queries, candidates, p=1), out=out)
    kernel(queries, candidates, *out.shape, queries.shape[1], out)
    return out


def _empty_gradients(queries: Tensor, candidates: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    require(queries.dim() == 2 and queries.shape[1:] == candidates.shape[1:])
    require(grad.shape == (queries.shape[0], candidates.shape[0]))
    dtype = _precision(queries)
    return queries.new_empty(queries.shape, dtype=dtype), queries.new_empty(candidates.shape, dtype=dtype)


@operator(fake=_empty_gradients)
def l1_gradients(queries: Tensor, candidates: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of queries and candidates, given that of their `l1_scores`, [B, C]."""
    out = _empty_gradients(queries, candidates, grad)
    queries, candidates, grad = (x.to(out[0].dtype).contiguous() for x in (queries, candidates, grad))
    kernel = kernel_for("l1_gradients", queries)
    if kernel is None:
        return _reference_gradients(queries, candidates, grad)
    kernel(queries, candidates, grad, *grad.shape, queries.shape[1], *out)
    return out


def _reference_gradients(queries: Tensor, candidates: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    for_queries, for_candidates = torch.empty_like(queries), torch.zeros_like(candidates)
    step = 1 + _REFERENCE_VALUES // (1 + candidates.numel())
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        pulls = grad[rows, :, None] * (queries[rows, None] - candidates).sign()
        for_queries[rows] = -pulls.sum(1)
        for_candidates += pulls.sum(0)
    return for_queries, for_candidates


def _precision(like: Tensor) -> torch.dtype:
    return torch.promote_types(like.dtype, torch.float32)


def _keep(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
    queries, candidates = ctx.saved_tensors
    return l1_gradients(queries, candidates, grad)


differentiable(l1_scores, setup=_keep, backward=_backward)
