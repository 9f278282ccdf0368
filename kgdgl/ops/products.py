"""Large float32 matrix products, by the quicker of torch's two libraries.

`torch.mm` calls MKL, which leaves AVX-512 unused on AMD processors. There oneDNN is twice as quick. But it
compiles a kernel for each shape, and keeps it: shapes that went on changing would take over a millisecond
and half a megabyte each. So it is given only round numbers of vectors.
"""

import functools
import importlib
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.backends import backend
from kgdgl.ops.registration import is_plain
from kgdgl.ops.tall_products import tall_product
from kgdgl.ops.transposition import transposed

_FEWEST_TERMS = 1 << 22
_SHORT_SIDE = 32  # with fewer rows or columns, reading the other factor takes as long
_ROUND_BITS = 5
_CACHED_WEIGHTS = 1 << 17  # 512 KiB, which a core's second-level cache holds


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, for two matrices."""
    if not _suits_onednn(left, right):
        return left @ right
    if torch.is_grad_enabled() and (left.requires_grad or right.requires_grad):
        return _Product.apply(left, right)
    columns = right.shape[1]
    if columns < len(left) and _is_transposed(right) and columns % _step(columns):  # a batch of queries
        return _in_round_rows(left, _padded(right.T).T)[:, :columns].contiguous()
    return _in_round_rows(left, right)


def layer_product(values: Tensor, weight: Tensor) -> Tensor:
    """`product`, where `values` has a row for each node of a graph or a batch."""
    is_tall = _is_large(values, weight) and weight.numel() <= _CACHED_WEIGHTS and len(values) >= 1024
    return tall_product(values, weight) if is_tall and _tall_is_quicker() else product(values, weight)


def rounded_up(size: int) -> int:
    """The next round number, at most a sixteenth more. Torch itself sends bfloat16 products to oneDNN."""
    return size + -size % _step(size)


def _padded(vectors: Tensor) -> Tensor:
    return functional.pad(vectors, (0, 0, 0, rounded_up(len(vectors)) - len(vectors)))


def _rounded_down(size: int) -> int:
    """At most a sixteenth less."""
    return size - size % _step(size)


def _step(size: int) -> int:
    return 1 << max(size.bit_length() - _ROUND_BITS, 0)


def _is_large(left: Tensor, right: Tensor) -> bool:
    """Whether this is a large product in float32, of plain matrices on a CPU."""
    return (
        is_plain(left, right)
        and left.is_cpu
        and left.dtype == right.dtype == torch.float32
        and left.dim() == right.dim() == 2
        and left.shape[1] == right.shape[0]
        and left.numel() * right.numel() > 0
        and max(len(left), _SHORT_SIDE) * len(right) * max(right.shape[1], _SHORT_SIDE) >= _FEWEST_TERMS
        and not torch.is_autocast_enabled("cpu")
    )


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    return (
        _is_large(left, right)
        and bool(torch.backends.mkldnn.enabled)
        and _onednn_is_quicker()
        and _onednn_works()
    )


def _tall_is_quicker() -> bool:
    return _on_amd() and backend() in ("avx2", "avx512")


@functools.cache
def _onednn_is_quicker() -> bool:
    return _on_amd() and torch.backends.cpu.get_cpu_capability() == "AVX512"


@functools.cache
def _on_amd() -> bool:
    return importlib.import_module("kgdgl._kernels_baseline").on_amd


@functools.cache
def _onednn_works() -> bool:
    """Torch has only a private way to it, which a release may drop or change."""
    matrix = torch.arange(6, dtype=torch.float32, device="cpu").view(2, 3)
    try:
        return torch.equal(_linear(matrix, matrix), matrix @ matrix.T)
    except (AttributeError, RuntimeError):
        return False


def _in_round_rows(left: Tensor, right: Tensor) -> Tensor:
    """`left` may be a batch of any size, or the transpose of one."""
    if _is_transposed(left):
        cut = _rounded_down(len(right))
        sums = _by_onednn(left[:, :cut], right[:cut])
        return sums if cut == len(right) else sums.addmm_(left[:, cut:], right[cut:])
    rows, cut = len(left), _rounded_down(len(left))
    if cut == rows:
        return _by_onednn(left, right)
    if len(right) < right.shape[1]:  # copy the factor or the result, whichever is smaller
        return _by_onednn(_padded(left), right).resize_(rows, right.shape[1])
    return torch.cat([_by_onednn(left[:cut], right), left[cut:] @ right])


def _is_transposed(matrix: Tensor) -> bool:
    return not matrix.is_contiguous() and matrix.T.is_contiguous()


def _by_onednn(left: Tensor, right: Tensor) -> Tensor:
    """It needs a contiguous left factor. Transposing the whole product may be the least work."""
    if not _is_transposed(left):
        return _linear(left, right.T)
    if right.numel() + len(left) * right.shape[1] < left.numel():
        return transposed(_linear(transposed(right), left))
    return _linear(transposed(left.T), right.T)


def _linear(inputs: Tensor, weight: Tensor) -> Tensor:
    # oneDNN has quick kernels only for a dense weight, in either order.
    dense = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(inputs, dense, None, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        return _in_round_rows(left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (left, right), needs, grad = ctx.saved_tensors, ctx.needs_input_grad, grad.contiguous()
        return product(grad, right.T) if needs[0] else None, product(left.T, grad) if needs[1] else None
