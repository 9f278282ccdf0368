"""How KGCN and KGNN-LS weigh a node against its children for a user, as in csrc/both/level.h."""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.checks import require
from kgdgl.ops.fusion import Shapes, fused


class Level(NamedTuple):
    """Some nodes and their children, as trusted int32 rows of a table, of which -1 adds nothing.

    own_rows: [size], or None if a node itself does not count; rows, relations: [size, K].
    KGNN-LS adds the nodes' ids, `parents` [size] and `children` [size, K], and the graph's `RelationCounts`.
    Without those, the children's weights are scaled to sum to 1.
    """

    own_rows: Tensor | None
    rows: Tensor
    relations: Tensor
    parents: Tensor | None = None
    children: Tensor | None = None
    offsets: Tensor | None = None
    pairs: Tensor | None = None

    def check(self) -> None:
        """Raise unless the shapes agree."""
        slots = self.relations, self.children
        require(self.rows.dim() == 2 and all(part is None or part.shape == self.rows.shape for part in slots))
        nodes = self.own_rows, self.parents
        require(all(part is None or part.shape == self.rows.shape[:1] for part in nodes))
        require(len({part is None for part in self[3:]}) == 1)

    def terms(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Rows [size, 1 + K], and each one's factor [size, 1 + K, users]. weights: [R, users], positive."""
        own_rows = self.rows.new_full(self.rows.shape[:1], -1) if self.own_rows is None else self.own_rows
        rows, present = torch.cat([own_rows[:, None], self.rows], dim=1), self.rows >= 0
        edges = weights[self.relations * present] * present.unsqueeze(2)
        if self.parents is None or self.children is None or self.offsets is None or self.pairs is None:
            totals = edges.sum(1, keepdim=True)
            own, factors = torch.ones_like(totals), 1 / torch.where(totals > 0, totals, 1)
        else:
            own, factors = _factors(weights, self.parents, self.children, self.offsets, self.pairs)
        return rows.clamp(min=0), torch.cat([own, edges * factors], dim=1) * (rows >= 0).unsqueeze(2)


def _layout(weights: Tensor, parents: Tensor, children: Tensor, *_: Tensor) -> Shapes:
    require(weights.dim() == 2 and children.dim() == 3 and children.shape[:2] == parents.shape)
    require(weights.shape[0] == parents.shape[0])
    return (*children.shape, weights.shape[1]), (parents.shape, children.shape)


@fused(_layout, by=("weights",))
def degree_factors(
    weights: Tensor, parents: Tensor, children: Tensor, offsets: Tensor, pairs: Tensor
) -> tuple[Tensor, Tensor]:
    """On each user's own trees, 1 / D for each parent, and (deg / K) / √(D D') for each child.

    D[j] = 1 + Σ_r count[j, r] weights[r]. weights: [users, R]; parents: int32 [users, size]; children: int32
    [users, size, K], where -1 has D = 1 and is not among the K. Ids are trusted.
    """
    own, factors = _factors(weights[:, None, :, None], parents, children, offsets, pairs)
    return own[..., 0, 0], factors[..., 0]


def _factors(
    weights: Tensor, parents: Tensor, children: Tensor, offsets: Tensor, pairs: Tensor
) -> tuple[Tensor, Tensor]:
    """weights: [..., R, users]. Returns [*parents.shape, 1, users] and [*children.shape, users]."""
    counts = _dense_counts(torch.cat([parents[..., None], children], dim=-1), offsets, pairs, weights)
    scales = (1 + (counts @ weights).to(weights.dtype)).rsqrt()
    shares = counts[..., :1, :].sum(-1) / (children >= 0).sum(-1, keepdim=True).clamp(min=1)
    return scales[..., :1, :].square(), scales[..., :1, :] * shares[..., None] * scales[..., 1:, :]


def _dense_counts(nodes: Tensor, offsets: Tensor, pairs: Tensor, weights: Tensor) -> Tensor:
    """[*nodes.shape, R]."""
    starts, ends = offsets[nodes.flatten().clamp(min=0)], offsets[nodes.flatten() + 1]
    owners = torch.repeat_interleave(ends - starts)
    places = torch.arange(len(owners), device=pairs.device) + (ends - (ends - starts).cumsum(0))[owners]
    counts, (relations, found) = weights.new_zeros(len(starts), weights.shape[-2]), pairs[places].T
    counts.index_put_((owners, relations), found.to(weights.dtype), accumulate=True)
    return counts.unflatten(0, nodes.shape)
