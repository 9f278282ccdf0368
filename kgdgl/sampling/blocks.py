"""Mini-batches: the sampled part of a graph that each layer needs to encode some nodes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.graph.structure import Graph
from kgdgl.ops.checks import check_ids
from kgdgl.ops.sample_block import Messages
from kgdgl.sampling.fanouts import Fanout, check_fanouts, fanout_of
from kgdgl.sampling.limits import check_draws
from kgdgl.sampling.padding import Numbered, numbered, pads
from kgdgl.sampling.pool import Pool
from kgdgl.sampling.pooling import pool_of
from kgdgl.sampling.seeds import hop_seeds


@dataclass(frozen=True, eq=False, kw_only=True)
class Block(GraphIndex):
    """One layer's messages, by target. Its `weights` make their sum an unbiased estimate of the whole."""

    nodes: Tensor  # int64 [sources]: each source's id in the parent
    places: Tensor  # int32 [messages]: positions in the pool
    parent: GraphIndex
    pool: Pool

    @cached_property
    def messages(self) -> Tensor:
        """Each message's number in the parent, as int32: e for edge e, and E + e for its inverse."""
        return self._looked_up(self.pool.messages.order, self.places)

    @cached_property
    def degrees(self) -> Tensor:
        """Each source's degree in the parent."""
        return self._looked_up(self.parent.degrees, self.nodes)

    def slots(self) -> Tensor:
        """Kept, since a block is small and each order of its messages needs them."""
        return self._slots

    @cached_property
    def _slots(self) -> Tensor:
        return super().slots()

    def _under(self, rule: Callable[[Tensor], Tensor], dtype: torch.dtype) -> Tensor:
        with torch.inference_mode(False):
            return self._looked_up(self.parent.of_degrees(rule, dtype), self.nodes)

    def _looked_up(self, table: Tensor, ids: Tensor) -> Tensor:
        return table.index_select(0, ids.to(table.device)).to(self.device)


class Hop(NamedTuple):
    """What was drawn for some targets, and the numbering of its sources."""

    drawn: Messages
    sources: Numbered
    num_targets: int
    pool: Pool


def sample_blocks(
    index: GraphIndex,
    nodes: Tensor,
    fanouts: Sequence[Any],
    seed: int | None = None,
    direction: str = "both",
    exclude: Tensor | None = None,
    padded: bool | None = None,
    real: Tensor | None = None,
    prob: Tensor | None = None,
    trusted: bool = False,
) -> tuple[Tensor, list[Block]]:
    """The input nodes' ids and a block for each layer, first layer first. The last gives `nodes`, in order.

    A node keeps all its messages if it has at most K, or K is -1; otherwise K of them, each of weight
    degree / K. Its sample depends on its id and the seed alone. The edges in `exclude` are then dropped,
    with their inverses. The cost does not depend on the size of the graph.

    A K may be a dict with one for each relation id. With `prob`, a weight for each edge, draws follow the
    weights, and the messages' own weights keep the sum over the edges of positive weight unbiased.

    On a GPU, reading a size would wait for the device, so `nodes` are not checked and `padded` is the
    default: each target has exactly K messages, the spare ones of weight 0, and a block's `real` marks the
    sources that are not padding. If `nodes` are padded themselves, give their mask as `real`.
    If they are `trusted` to be in range, a CPU does not check them either.
    """
    check_fanouts(fanouts)
    nodes, blocks = nodes.flatten(), list[Block]()
    if nodes.is_cpu and len(nodes) and not trusted:
        check_ids(nodes, index.num_targets, "Node")
    nodes, plan = nodes.long(), planned(index, index, fanouts, direction, prob)
    for hop in sampled_hops(index, nodes, plan, seed, exclude, pads(nodes) if padded is None else padded):
        blocks.insert(0, block_of(hop, index, real))
        nodes, real = blocks[0].nodes, blocks[0].real
    return nodes, blocks


def planned(
    graph: Graph, index: GraphIndex, fanouts: Sequence[Any], direction: str, prob: Any
) -> list[tuple[Fanout, Pool]]:
    """The fan-out and the pool of each hop, which is the last layer's first."""
    ks = [fanout_of(graph, index, k, everything=True) for k in reversed(fanouts)]
    kinds = [isinstance(k, list) for k in ks]
    pools = {kind: pool_of(graph, index, direction, prob, kind) for kind in set(kinds)}
    return [(k, pools[kind]) for k, kind in zip(ks, kinds, strict=True)]


def sampled_hops(
    index: GraphIndex,
    nodes: Tensor,
    plan: list[tuple[Fanout, Pool]],
    seed: int | None,
    exclude: Tensor | None,
    padded: bool = False,
    dtype: torch.dtype = torch.int32,
) -> Iterator[Hop]:
    """Each hop out from the int64 `nodes`, whose ids are trusted. The numbers of its ends are `dtype`."""
    for (k, pool), hop_seed in zip(plan, hop_seeds(seed, len(plan)), strict=True):
        check_draws(max(k) if isinstance(k, list) else k, size := nodes.numel())
        pad = padded and isinstance(k, int) and k != -1 and pool.messages.order.numel() > 0
        drawn = pool.at_most(nodes, k, hop_seed, pad, dtype)
        if exclude is not None:
            drawn = _without(drawn, pool, torch.cat([exclude, exclude + index.num_edges]))
        sources = numbered(nodes, drawn.source, index.num_sources, pad, dtype=dtype)
        yield Hop(drawn, sources, size, pool)
        nodes = sources.nodes


def block_of(hop: Hop, index: GraphIndex, real_targets: Tensor | None = None) -> Block:
    """A hop as an index for the layers."""
    drawn, (nodes, source, real) = hop.drawn, hop.sources
    if real_targets is not None:
        real = torch.ones_like(nodes, dtype=torch.bool) if real is None else real
        real[: hop.num_targets] = real_targets
    return Block(
        source,
        drawn.relation,
        drawn.target,
        len(nodes),
        hop.num_targets,
        index.num_relations,
        weights=drawn.weight,
        real=real,
        nodes=nodes,
        places=drawn.place,
        parent=index,
        pool=hop.pool,
    )


def _without(drawn: Messages, pool: Pool, excluded: Tensor) -> Messages:
    messages = pool.messages.order.index_select(0, drawn.place)
    kept = torch.isin(messages, excluded.int(), invert=True).nonzero().flatten()
    return Messages(*(column.index_select(0, kept) for column in drawn))
