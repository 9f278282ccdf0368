"""Drawing exactly k messages for each node."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.draws import picks, spans
from kgdgl.ops.registration import operator


def _empty(
    offsets: Tensor, pairs: Tensor, nodes: Tensor, first: int, last: int, k: int, seed: int
) -> tuple[Tensor, Tensor]:
    require(nodes.dim() == 1 and 0 <= first < last <= 2 and k > 0)
    return nodes.new_empty(nodes.shape[0], k), nodes.new_empty(nodes.shape[0], k)


@operator(fake=_empty)
def sample_fixed(
    offsets: Tensor, pairs: Tensor, nodes: Tensor, first: int, last: int, k: int, seed: int
) -> tuple[Tensor, Tensor]:
    """The sources and relations of k messages from rows [first, last) of each node's two; -1 for none.

    offsets, pairs: `GraphIndex.incoming`; nodes: int64 [size]. Returns two of int64 [size, k].
    """
    kernel = kernel_for("sample_fixed", nodes)
    if kernel is None:
        return _reference(offsets, pairs, nodes, first, last, k, seed)
    out = _empty(offsets, pairs, nodes, first, last, k, seed)
    kernel(
        offsets, pairs, offsets.numel() // 2, nodes.contiguous(), nodes.numel(), first, last, k, seed, *out
    )
    return out


def _reference(
    offsets: Tensor, pairs: Tensor, nodes: Tensor, first: int, last: int, k: int, seed: int
) -> tuple[Tensor, Tensor]:
    begin, degrees = spans(offsets, nodes, first, last)
    places = begin[:, None] + picks(degrees, torch.arange(len(nodes), device=nodes.device), k, seed)
    none = degrees[:, None] == 0
    drawn = (pairs if len(pairs) else pairs.new_zeros(1, 2))[places.masked_fill(none, 0)].long()
    return torch.where(none, -1, drawn[..., 0]), torch.where(none, -1, drawn[..., 1])
