"""Edge dropout, and hiding a batch's own edges, as weights on messages."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.draws import random_bits, streams
from kgdgl.ops.registration import operator


def _empty(hidden: Tensor, messages: Tensor | None, num_edges: int, dropout: float, seed: int) -> Tensor:
    require(0 <= dropout < 1 and hidden.dim() == 1 and (messages is None or messages.dim() == 1))
    return hidden.new_empty(2 * num_edges if messages is None else messages.shape[0], dtype=torch.float32)


@operator(fake=_empty)
def thin_messages(
    hidden: Tensor, messages: Tensor | None, num_edges: int, dropout: float, seed: int
) -> Tensor:
    """0 for a message that dropout takes or whose edge is hidden, and 1 / (1 - dropout) for the others.

    hidden: int64 edges, sorted; messages: int32 numbers in a graph of `num_edges` edges, or None for all.
    """
    out, kernel = _empty(hidden, messages, num_edges, dropout, seed), kernel_for("thin_messages", hidden)
    if kernel is not None:
        kernel(messages, len(out), num_edges, hidden.contiguous(), len(hidden), dropout, seed, out)
        return out
    places = torch.arange(len(out), device=out.device)
    kept = random_bits(streams(seed, hidden.new_full((1,), -1)), places) >= int(dropout * 2**32)
    if len(hidden):
        edges = (places if messages is None else messages.long()) % num_edges
        kept &= hidden[torch.searchsorted(hidden, edges).clamp(max=len(hidden) - 1)] != edges
    return out.copy_(kept).mul_(1 / (1 - dropout))
