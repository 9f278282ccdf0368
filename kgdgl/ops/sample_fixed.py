"""Drawing exactly k messages for each node."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.draws import picks, spans
from kgdgl.ops.registration import operator


def _empty(offsets: Tensor, pairs: Tensor, nodes: Tensor, first: int, last: int, k: int, seed: int) -> Tensor:
    require(nodes.dim() == 1 and 0 <= first < last <= 2 and k > 0)
    # One array, since glibc keeps it for the next call where it would hand two back to the system.
    return nodes.new_empty((2, nodes.shape[0], k))


@operator(fake=_empty)
def sample_fixed(
    offsets: Tensor, pairs: Tensor, nodes: Tensor, first: int, last: int, k: int, seed: int
) -> Tensor:
    """The sources and relations of k messages from rows [first, last) of each node's two; -1 for none.

    offsets, pairs: `GraphIndex.incoming`; nodes: int64 [size]. Returns int64 [2, size, k].
    """
    kernel = kernel_for("sample_fixed", nodes)
    if kernel is None:
        return _reference(offsets, pairs, nodes, first, last, k, seed)
    out = _empty(offsets, pairs, nodes, first, last, k, seed)
    kernel(
        offsets,
        pairs,
        len(offsets) // 2,
        nodes.contiguous(),
        len(nodes),
        first,
        last,
        k,
        seed,
        out[0],
        out[1],
    )
    return out


def _reference(
    offsets: Tensor, pairs: Tensor, nodes: Tensor, first: int, last: int, k: int, seed: int
) -> Tensor:
    begin, degrees = spans(offsets, nodes, first, last)
    places = begin[:, None] + picks(degrees, torch.arange(len(nodes), device=nodes.device), k, seed)
    none = degrees[:, None] == 0
    drawn = (pairs if len(pairs) else pairs.new_zeros(1, 2))[places.masked_fill(none, 0)].long()
    return drawn.permute(2, 0, 1).masked_fill(none, -1).contiguous()
