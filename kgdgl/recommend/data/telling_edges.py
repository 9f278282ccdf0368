"""Which of an item's edges fill its field, where it has more than the field holds."""

import numpy as np
import torch
from torch import Tensor

_AGAIN = 0.7  # what a relation's next edge is worth beside the one before


def most_telling(edges: Tensor, degrees: Tensor, items: int, k: int) -> Tensor:
    """A mask of up to `k` edges for each item. edges: [n, 3] as item, relation, node. degrees: [nodes].

    A node tells more the fewer items have it, though one that very few have is learned less well. So an
    author comes before a price band, and one relation does not take every place.
    """
    kept = np.ones(len(edges), bool)
    owners, relations, nodes = edges.numpy().T
    rows = np.flatnonzero((np.bincount(owners, minlength=items) > k)[owners])
    counts = degrees.numpy().clip(1).astype(np.float32)
    worth = (np.log1p(items / counts) * counts / (counts + 1))[nodes[rows]]
    kinds = owners[rows].astype(np.int64) * (relations.max(initial=0) + 1) + relations[rows]
    worth *= _AGAIN ** _ranks(kinds, worth).astype(np.float32)
    kept[rows] = _ranks(owners[rows], worth) < k
    return torch.from_numpy(kept)


def _ranks(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place in its group, from 0 for the largest. values: float32, none negative."""
    places = np.arange(len(groups))
    if len(groups) and groups.max() >= 2**32:
        groups = np.unique(groups, return_inverse=True)[1]
    order = np.argsort((groups.astype(np.int64) << 31) - values.view(np.int32), kind="stable")
    starts = np.where(np.diff(groups[order], prepend=-1) != 0, places, 0)
    ranks = np.empty_like(places)
    ranks[order] = places - np.maximum.accumulate(starts)
    return ranks
