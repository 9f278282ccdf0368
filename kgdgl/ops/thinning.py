"""Edge dropout, and hiding a batch's own edges, as weights on messages."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.draws import random_bits, streams
from kgdgl.ops.registration import operator


def _empty(hidden: Tensor, block: list[Tensor], num_edges: int, dropout: float, seed: int) -> Tensor:
    require(0 <= dropout < 1 and hidden.dim() == 1)
    require(not block or (len(block) == 3 and block[1].dim() == 1 and block[1].shape == block[2].shape))
    return hidden.new_empty(block[1].shape[0] if block else 2 * num_edges, dtype=torch.float32)


@operator(fake=_empty)
def thin_messages(hidden: Tensor, block: list[Tensor], num_edges: int, dropout: float, seed: int) -> Tensor:
    """0 for a message that dropout takes or whose edge is hidden; for the others, its weight / (1 - dropout).

    hidden: int64 edges, sorted. block: empty for all messages of a graph of `num_edges` edges, each of weight
    1; or int32 `order` and `places`, and float32 `weights`, for the messages `order[places]`.
    """
    out, kernel = _empty(hidden, block, num_edges, dropout, seed), kernel_for("thin_messages", hidden)
    if kernel is not None:
        kernel(
            *(block or (None,) * 3), len(out), num_edges, hidden.contiguous(), len(hidden), dropout, seed, out
        )
        return out
    places = torch.arange(len(out), device=out.device)
    kept = random_bits(streams(seed, hidden.new_full((1,), -1)), places) >= int(dropout * 2**32)
    if len(hidden):
        edges = (block[0][block[1]].long() if block else places) % num_edges
        kept &= hidden[torch.searchsorted(hidden, edges).clamp(max=len(hidden) - 1)] != edges
    out.copy_(kept).mul_(1 / (1 - dropout))
    return out.mul_(block[2]) if block else out
