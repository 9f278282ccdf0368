"""The messages that a sampler draws from, and its two ways of drawing."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.draws import rows_and_draws, spans, starts_of
from kgdgl.ops.grouping import Rows
from kgdgl.ops.sample_block import Messages, sample_block, sample_messages
from kgdgl.ops.sample_fixed import sample_fixed
from kgdgl.sampling.fanouts import Fanout
from kgdgl.sampling.limits import check_draws, check_fanout


class Groups(NamedTuple):
    """A node's messages of one relation make a group. Node v has groups [offsets[v], offsets[v + 1])."""

    offsets: Tensor  # int64 [nodes + 1]
    relations: Tensor  # int64 [groups], in [0, R)

    def of(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """These nodes' groups, and the position in `nodes` of each one's node."""
        begins = self.offsets[nodes]
        starts = starts_of(self.offsets[nodes + 1] - begins)
        owners, numbers = rows_and_draws(starts, int(starts[-1]))
        return begins[owners] + numbers, owners


@dataclass(eq=False)
class Pool:
    """`messages` are laid out as `GraphIndex.incoming`, by node or else by group. Only `rows` count."""

    messages: Rows
    rows: tuple[int, int]
    ends: Tensor | None = None  # their `line_ends`, for draws by weight
    groups: Groups | None = None
    edge_ids: Tensor | None = None  # DGL's, once a loader has needed them

    def fixed(self, nodes: Tensor, k: Fanout, seed: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The sources and relations of exactly k messages to each of the int64 `nodes`: two of [size, k]."""
        offsets, pairs, _ = self.messages
        if isinstance(k, list):
            check_draws(width := sum(k), len(nodes))
            (nodes, starts), k = self._grid(nodes, nodes.new_tensor(k)), max(k)
        else:
            check_fanout(width := k, nodes.numel())
            starts = None
        return sample_fixed(offsets, nodes, pairs, self.ends, *self.rows, k, seed, starts, width, dtype)

    def at_most(
        self, nodes: Tensor, k: Fanout, seed: int, padded: bool, dtype: torch.dtype = torch.int32
    ) -> Messages:
        """As `sample_messages`. With a fan-out for each relation, nothing is padded."""
        if not isinstance(k, list):
            return sample_messages(self.messages, nodes, self.rows, k, seed, padded, self.ends, dtype)
        assert self.groups is not None
        (offsets, pairs, _), (groups, owners) = self.messages, self.groups.of(nodes)
        limits, sizes = nodes.new_tensor(k)[self.groups.relations[groups]], spans(offsets, groups, 0, 2)[1]
        starts = starts_of(torch.where(limits < 0, sizes, sizes.minimum(limits)))
        source, relation, group, place, weight = sample_block(
            offsets,
            groups,
            pairs,
            self.ends,
            *self.rows,
            max(*k, 0),
            seed,
            starts,
            int(starts[-1]),
            torch.int32,
        )
        return Messages(source, relation, owners.to(dtype).index_select(0, group), place, weight)

    def _grid(self, nodes: Tensor, fanouts: Tensor) -> tuple[Tensor, Tensor]:
        """Each node's group, or -1, for each relation that has draws; and where each one's draws begin."""
        assert self.groups is not None
        (groups, owners), wanted = self.groups.of(nodes), fanouts > 0
        # The other relations land in a spare first column.
        columns, fanouts = wanted.cumsum(0) * wanted, fanouts[wanted]
        grid = nodes.new_full((len(nodes), 1 + len(fanouts)), -1)
        grid[owners, columns[self.groups.relations[groups]]] = groups
        return grid[:, 1:], starts_of(fanouts.repeat(len(nodes)))
