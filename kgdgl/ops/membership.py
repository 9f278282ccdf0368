"""Looking ids up among those that each query knows."""

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.known import Known, spread
from kgdgl.ops.registration import operator


def are_known(ids: Tensor, known: Known) -> Tensor:
    """Whether each query knows each of its `ids` [queries, size]. It does not wait for a GPU."""
    return _known_ids(ids.int().contiguous(), *spread(known))


def _empty(ids: Tensor, starts: Tensor, ends: Tensor, values: Tensor) -> Tensor:
    require(ids.dim() == 2 and starts.shape == ends.shape == ids.shape[:1])
    return torch.empty_like(ids, dtype=torch.bool)


@operator(fake=_empty)
def _known_ids(ids: Tensor, starts: Tensor, ends: Tensor, values: Tensor) -> Tensor:
    found = _empty(ids, starts, ends, values)
    if kernel := kernel_for("known_ids", ids):
        kernel(ids, starts, ends, values, *ids.shape, found.view(torch.uint8))
        return found
    if not len(values):
        return found.zero_()
    # A binary search of all the lists at once, for the last value that is not above the id.
    places, last = starts[:, None].expand_as(ids), ends[:, None] - 1
    for bit in reversed(range(len(values).bit_length())):
        further = torch.minimum(places + (1 << bit), last).clamp_(min=0)
        places = torch.where(values[further] <= ids, further, places)
    return (values[places.clamp(max=len(values) - 1)] == ids) & (starts < ends)[:, None]
