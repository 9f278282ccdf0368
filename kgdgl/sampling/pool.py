"""The messages that a sampler draws from, and its two ways of drawing."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.block_starts import block_starts
from kgdgl.ops.draws import ranges_of, starts_of
from kgdgl.ops.grouping import Rows
from kgdgl.ops.relation_grid import relation_grid
from kgdgl.ops.sample_block import Messages, sample_block, sample_messages
from kgdgl.ops.sample_fixed import sample_fixed
from kgdgl.sampling.fanouts import Fanout
from kgdgl.sampling.limits import check_draws, check_fanout


class Groups(NamedTuple):
    """A node's messages of one relation make a group. Node v has groups [offsets[v], offsets[v + 1])."""

    offsets: Tensor  # int64 [nodes + 1]
    relations: Tensor  # int64 [groups], in [0, R)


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
            assert self.groups is not None
            check_draws(width := sum(k), nodes.numel())
            (nodes, starts), k = relation_grid(nodes, *self.groups, *_columns(tuple(k), nodes.device)), max(k)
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
        (offsets, pairs, _), (groups, owners) = self.messages, ranges_of(self.groups.offsets, nodes)
        limits = nodes.new_tensor([len(pairs) if limit < 0 else limit for limit in k])
        sizes = block_starts(offsets, groups, *self.rows, -1).diff()
        starts = starts_of(sizes.minimum(limits.take(self.groups.relations.take(groups))))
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


@functools.lru_cache(maxsize=64)
def _columns(fanouts: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    """The last two arguments of `relation_grid`. They are kept, since a copy to a GPU would wait for it."""
    counts = torch.tensor(fanouts, device="cpu")
    wanted = counts > 0
    return (wanted.cumsum(0) * wanted - 1).to(device), starts_of(counts[wanted]).to(device)
