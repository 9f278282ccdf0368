"""The path model's operators: its states, its scores, and its loss with the gradients in the same pass.

path_reference.py has the equations. Candidates are int32 [queries or 1, columns], with -1 as padding.
Ids are trusted.
"""

from typing import Any

import torch
from torch import Tensor

from kgdgl.ops.adjacency import PathQueries
from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.draws import random_bits, streams
from kgdgl.ops.path_reference import HEAD_ROWS, LAYER_ROWS, WIDTH, PathLimits, PathWeights, reference
from kgdgl.ops.registration import differentiable, operator, refuse_second_order

_NORMALISING = 0.03  # as in csrc/core/paths.h
_BLOCK_COLUMNS, _MOST_WORDS = 1024, 1 << 27  # on a GPU: candidates worth a block, and all blocks' memory
_FEWEST_QUERIES = 4  # for a thread, which has its own copy of the gradients


def path_values(queries: PathQueries, candidates: Tensor, weights: PathWeights, limits: PathLimits) -> Tensor:
    """The candidates' states [queries, columns, WIDTH], or with a head their scores, with no gradient."""
    if weights.kinds is not None:
        weights = PathWeights(*map(Tensor.detach, (*weights[:3], weights.kinds)))
    if kernel_for("path_values", weights.own) is None:
        return reference(queries, candidates, weights, limits)
    return _path_values(*weights, *_flat(queries, candidates, limits))


def path_loss(
    queries: PathQueries,
    candidates: Tensor,
    corrections: Tensor,
    weights: PathWeights,
    limits: PathLimits,
    kept: float,
) -> Tensor:
    """The mean softmax loss of column 0, once `corrections` are added to the scores.

    A small penalty keeps each query's sum of exp(score) near 1. The gradient is estimated, without bias,
    from about `kept` of each query's rivals.
    """
    if kernel_for("path_gradients", weights.own) is not None:
        return _Loss.apply(*weights, (*_flat(queries, candidates, limits), corrections, kept))
    scores = reference(queries, candidates, weights, limits)
    logits = (scores + corrections).masked_fill(candidates < 0, -1e30)
    rivals = _thinned_total(logits[:, 1:], kept, limits.seed)
    penalty = _NORMALISING * torch.logaddexp(scores[:, 0], rivals).square()
    return (torch.logaddexp(logits[:, 0], rivals) - logits[:, 0] + penalty).mean()


def _thinned_total(logits: Tensor, kept: float, seed: int) -> Tensor:
    """The rivals' logsumexp, with the gradient of `PathLoss::slope` in csrc/core/paths.h."""
    shares, (queries, columns) = (
        logits.detach().softmax(1),
        (torch.arange(n, device=logits.device) for n in logits.shape),
    )
    draws = (random_bits(streams(~seed, queries)[:, None], columns + 1) >> 8) / 2**24
    slopes = torch.where(draws < shares * kept, shares.clamp(min=1 / kept), 0)
    return logits.detach().logsumexp(1) + ((logits - logits.detach()) * slopes).sum(1)


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, basis: Tensor, matrices: Tensor, kinds: Tensor, rest: Any) -> Tensor:
        losses, *grads = _path_gradients(own, basis, matrices, kinds, *rest)
        ctx.save_for_backward(*grads)
        return losses.mean()

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        slope = slope / len(ctx.saved_tensors[0])
        return *(grad * slope for grad in ctx.saved_tensors), None


def _flat(queries: PathQueries, candidates: Tensor, limits: PathLimits) -> tuple[Any, ...]:
    return candidates, queries.tensors(), list(limits)


def _arguments(weights: PathWeights, candidates: Tensor, asked: list[Tensor], limits: list[int]) -> list[Any]:
    """What both kernels take first."""
    queries = PathQueries.of(asked)
    size, (relations, layers, rank, width), head = (
        len(queries.subjects),
        weights.basis.shape,
        weights.kinds is not None,
    )
    require(weights.own.shape == (size, 1 + layers * len(LAYER_ROWS) + head * 2 * len(HEAD_ROWS), WIDTH))
    require(
        layers > 0 and rank <= width == WIDTH and weights.matrices.shape == (layers + head, 2, WIDTH, WIDTH)
    )
    require(weights.kinds is None or weights.kinds.shape == (relations, 2 * WIDTH))
    require(queries.hidden is None or queries.hidden.shape == (size, relations))
    require(
        candidates.dim() == 2
        and len(candidates) in (1, size)
        and 0 < min(limits[:2]) <= max(limits[:2]) < 2**30
    )
    columns, contiguous = (
        candidates.shape[1],
        (None if part is None else part.contiguous() for part in weights),
    )
    shape = candidates.contiguous(), columns * (len(candidates) > 1), columns
    return [
        *queries.arguments(relations),
        *contiguous,
        layers,
        rank,
        *limits,
        *shape,
        *_scratch(queries, weights, limits[0], columns),
    ]


def _scratch(
    queries: PathQueries, weights: PathWeights, budget: int, columns: int
) -> tuple[Tensor | None, int, int]:
    """A GPU's working memory, and its blocks and words. csrc/cuda/path_forward.h lays it out."""
    if not cuda_serves(weights.own):
        return None, 0, 0
    size, (relations, layers) = len(queries.subjects), weights.basis.shape[:2]
    slots = 2 + min(queries.graph.num_nodes, (layers - 1) * (budget + 1))
    messages = (layers - 1) * min(len(queries.graph.pairs), budget + 1)
    rows = (layers + 1) * (2 * slots + relations + 2 * WIDTH) + layers
    words = WIDTH * (rows + (5 * slots + 3 * messages + columns) // WIDTH + 1)  # blocks start on a cache line
    blocks = min(size * (1 + columns // _BLOCK_COLUMNS), 1 + _MOST_WORDS // words)
    return queries.subjects.new_empty(blocks, words), blocks, words


def _empty(
    own: Tensor, basis: Tensor, matrices: Tensor, kinds: Tensor | None, candidates: Tensor, *_: object
) -> Tensor:
    return own.new_empty(own.shape[0], candidates.shape[1], *([WIDTH] if kinds is None else []))


@operator(fake=_empty)
def _path_values(
    own: Tensor,
    basis: Tensor,
    matrices: Tensor,
    kinds: Tensor | None,
    candidates: Tensor,
    asked: list[Tensor],
    limits: list[int],
) -> Tensor:
    kernel, weights = kernel_for("path_values", own), PathWeights(own, basis, matrices, kinds)
    assert kernel
    kernel(*_arguments(weights, candidates, asked, limits), out := _empty(*weights, candidates))
    return out


def _empty_gradients(own: Tensor, *others: Any) -> list[Tensor]:
    weights = (weight for weight in (own, *others[:3]) if weight is not None)
    return [own.new_empty(own.shape[0]), *(weight.new_empty(weight.shape) for weight in weights)]


@operator(fake=_empty_gradients)
def _path_gradients(
    own: Tensor,
    basis: Tensor,
    matrices: Tensor,
    kinds: Tensor | None,
    candidates: Tensor,
    asked: list[Tensor],
    limits: list[int],
    given: Tensor,
    kept: float,
) -> list[Tensor]:
    """Each query's loss, then the gradients of their sum. Without a head, `given` is the states' slope."""
    kernel, weights = kernel_for("path_gradients", own), PathWeights(own, basis, matrices, kinds)
    assert kernel
    require(given.shape == (len(own), candidates.shape[1], *([WIDTH] if kinds is None else [])))
    copies = 1 if cuda_serves(own) else max(1, min(torch.get_num_threads(), len(own) // _FEWEST_QUERIES))
    losses, of_own = own.new_zeros(len(own)), own.new_zeros(own.shape)
    shared = [None if weight is None else weight.new_zeros(copies, *weight.shape) for weight in weights[1:]]
    rest = matrices.mT.contiguous(), given.contiguous(), kept, copies, losses, of_own, *shared
    kernel(*_arguments(weights, candidates, asked, limits), *rest)
    return [losses, of_own, *(grad.sum(0) if copies > 1 else grad[0] for grad in shared if grad is not None)]


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.rest = inputs[3:]


def _backward(ctx: Any, slope: Tensor) -> tuple[Any, ...]:
    arguments: tuple[Any, ...] = *ctx.saved_tensors, *ctx.rest, slope, 0.0
    _, *grads = _path_gradients(*arguments)
    return *grads, None, None, [None] * len(ctx.rest[2]), None


differentiable(_path_values, setup=_setup, backward=_backward)
