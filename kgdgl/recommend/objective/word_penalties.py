"""How much more than other entities a catalogue's words are regularised."""

import torch
from torch import Tensor

from kgdgl.recommend.data.catalogue.item_tables import WORD
from kgdgl.recommend.data.record import Record

_WEIGHT = 0.25


def word_penalties(record: Record, device: torch.device) -> Tensor | None:
    """What multiplies each node's L2 penalty, [nodes]; None without words.

    A word of two or three well-liked items would learn those items by heart, and then mislead about any new
    one. So its penalty grows with its items' mean likes, and falls with their number.
    """
    if not record.catalogues or WORD not in record.entities.types:
        return None
    likes, (items, _, nodes) = record.likes.counts(len(record.items)), record.edges.T
    weights = likes[items]
    totals, counts = (nodes.bincount(part, len(record.nodes)) for part in (weights, weights.sign()))
    words = torch.from_numpy(len(record.items) + record.entities.of_type(WORD))
    penalties = torch.ones(len(record.nodes))
    penalties[words] += _WEIGHT * totals[words] / counts[words].clamp(min=1).square()
    return penalties.to(device)
