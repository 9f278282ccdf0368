"""The answers that each query is known to have, as slices of one sorted array."""

from typing import NamedTuple, overload

import torch
from torch import Tensor

from kgdgl.ops.checks import require


class Known(NamedTuple):
    """Query q knows the ids `values[starts[q]:ends[q]]`, which are sorted and distinct.

    starts, ends: int64 [queries]; values: int32. Picking queries copies no values.
    """

    starts: Tensor
    ends: Tensor
    values: Tensor

    def of(self, queries: Tensor | slice) -> "Known":
        """The same for some of the queries."""
        return Known(self.starts[queries], self.ends[queries], self.values)

    def listed(self) -> tuple[Tensor, Tensor]:
        """For each known id, its query and itself."""
        counts = self.ends - self.starts
        queries = torch.repeat_interleave(counts)
        places = torch.arange(len(queries), device=queries.device) + (self.ends - counts.cumsum(0))[queries]
        return queries, self.values[places]


@overload
def spread(known: Known) -> tuple[Tensor, Tensor, Tensor]: ...
@overload
def spread(known: Known | None) -> tuple[Tensor | None, Tensor | None, Tensor | None]: ...
def spread(known: Known | None) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """The three tensors as operators take them."""
    if known is None:
        return None, None, None
    return known.starts.contiguous(), known.ends.contiguous(), known.values.int().contiguous()


def check_columns(
    scores: Tensor, ids: Tensor | None, starts: Tensor | None, ends: Tensor | None, values: Tensor | None
) -> None:
    """Raise unless `ids` fit the columns of `scores`, and the known lists its rows."""
    require(scores.dim() == 2 and (ids is None or ids.shape == scores.shape[1:]))
    if starts is not None:
        require(ends is not None and values is not None and starts.shape == ends.shape == scores.shape[:1])


def column_ids(scores: Tensor, ids: Tensor | None) -> Tensor:
    """The id that each column of `scores` holds."""
    return torch.arange(scores.shape[1], device=scores.device) if ids is None else ids


def known_mask(
    scores: Tensor, ids: Tensor | None, starts: Tensor | None, ends: Tensor | None, values: Tensor | None
) -> Tensor:
    """True where a column of `scores` holds an id that the row's query knows. For the references."""
    if starts is None or ends is None or values is None or not len(values):
        return torch.zeros_like(scores, dtype=torch.bool)
    wanted = column_ids(scores, ids)
    rows, known = Known(starts, ends, values).listed()
    distinct, columns = wanted.unique(return_inverse=True)
    present = torch.isin(known, distinct)
    mask = scores.new_zeros(len(scores), len(distinct), dtype=torch.bool)
    mask[rows[present], torch.searchsorted(distinct, known[present])] = True
    return mask[:, columns]
