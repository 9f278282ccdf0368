"""Where each node's messages begin in a block without padding."""

from torch import Tensor

from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.draws import spans, starts_of
from kgdgl.ops.registration import operator

_WARP_TOTALS = 256 * 8  # kSortTiles · kWarps in csrc/cuda/running_sum.h


def sum_scratch(like: Tensor) -> Tensor | None:
    """The room that a CUDA kernel needs for a running sum. `like` is int64."""
    return like.new_empty(_WARP_TOTALS) if cuda_serves(like) else None


def _empty(offsets: Tensor, nodes: Tensor, first: int, last: int, k: int) -> Tensor:
    require(nodes.dim() == 1 and 0 <= first < last <= 2)
    return nodes.new_empty(nodes.shape[0] + 1)


@operator(fake=_empty)
def block_starts(offsets: Tensor, nodes: Tensor, first: int, last: int, k: int) -> Tensor:
    """The running sum of min(degree, k), from 0: int64 [nodes + 1]. A k of -1 sets no limit."""
    kernel = kernel_for("block_starts", nodes)
    if kernel is None:
        counts = spans(offsets, nodes, first, last)[1]
        return starts_of(counts if k < 0 else counts.clamp(max=k))
    starts = _empty(offsets, nodes, first, last, k)
    kernel(
        offsets,
        offsets.numel() // 2,
        nodes.contiguous(),
        nodes.numel(),
        first,
        last,
        k,
        sum_scratch(nodes),
        starts,
    )
    return starts
