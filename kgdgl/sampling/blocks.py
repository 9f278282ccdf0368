"""Mini-batches: the sampled part of a graph that each layer needs to encode some nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.ops.checks import check_ids
from kgdgl.ops.sample_block import Messages, sample_messages
from kgdgl.sampling.limits import check_fanout, check_fanouts, rows_of
from kgdgl.sampling.padding import numbered, pads
from kgdgl.sampling.seeds import hop_seeds


@dataclass(frozen=True, eq=False, kw_only=True)
class Block(GraphIndex):
    """One layer's messages, by target. Its `weights` make their sum an unbiased estimate of the whole."""

    nodes: Tensor  # int64 [sources]: each source's id in the parent
    places: Tensor  # int32 [messages]: positions in the parent's `incoming.pairs`
    parent: GraphIndex

    @cached_property
    def messages(self) -> Tensor:
        """Each message's number in the parent, as int32: e for edge e, and E + e for its inverse."""
        return self._looked_up(self.parent.incoming.order, self.places)

    @cached_property
    def degrees(self) -> Tensor:
        """Each source's degree in the parent."""
        return self._looked_up(self.parent.degrees, self.nodes)

    def _under(self, rule: Callable[[Tensor], Tensor], dtype: torch.dtype) -> Tensor:
        with torch.inference_mode(False):
            return self._looked_up(self.parent.of_degrees(rule, dtype), self.nodes)

    def _looked_up(self, table: Tensor, ids: Tensor) -> Tensor:
        return table.index_select(0, ids.to(table.device)).to(self.device)


def sample_blocks(
    index: GraphIndex,
    nodes: Tensor,
    fanouts: Sequence[int],
    seed: int | None = None,
    direction: str = "both",
    exclude: Tensor | None = None,
    padded: bool | None = None,
    real: Tensor | None = None,
) -> tuple[Tensor, list[Block]]:
    """The input nodes' ids and a block for each layer, first layer first. The last gives `nodes`, in order.

    A node keeps all its messages if it has at most K, or K is -1; otherwise K of them, each of weight
    degree / K. Its sample depends on its id and the seed alone. The edges in `exclude` are then dropped,
    with their inverses. The cost does not depend on the size of the graph.

    On a GPU, reading a size would wait for the device, so `nodes` are not checked and `padded` is the
    default: each target has exactly K messages, the spare ones of weight 0, and a block's `real` marks the
    sources that are not padding. If `nodes` are padded themselves, give their mask as `real`.
    """
    check_fanouts(fanouts)
    rows, nodes, blocks = rows_of(direction), nodes.flatten(), list[Block]()
    if nodes.is_cpu and len(nodes):
        check_ids(nodes, index.num_targets, "Node")
    nodes = nodes.long()
    for k, hop_seed in zip(reversed(fanouts), hop_seeds(seed, len(fanouts)), strict=True):
        if k != -1:
            check_fanout(k, len(nodes))
        pad = (pads(nodes) if padded is None else padded) and k != -1 and index.num_edges > 0
        drawn = sample_messages(index.incoming, nodes, rows, k, hop_seed, pad)
        if exclude is not None:
            drawn = _without(drawn, index, exclude)
        blocks.insert(0, _block(drawn, index, nodes, real, pad))
        nodes, real = blocks[0].nodes, blocks[0].real
    return nodes, blocks


def _block(
    drawn: Messages, index: GraphIndex, targets: Tensor, real_targets: Tensor | None, padded: bool
) -> Block:
    """Sampled messages with their nodes numbered, targets first."""
    nodes, source, real = numbered(targets, drawn.source, index.num_sources, padded)
    if real_targets is not None:
        real = torch.ones_like(nodes, dtype=torch.bool) if real is None else real
        real[: len(targets)] = real_targets
    return Block(
        source,
        drawn.relation,
        drawn.target,
        len(nodes),
        len(targets),
        index.num_relations,
        weights=drawn.weight,
        real=real,
        nodes=nodes,
        places=drawn.place,
        parent=index,
    )


def _without(drawn: Messages, index: GraphIndex, edges: Tensor) -> Messages:
    excluded = torch.cat([edges, edges + index.num_edges]).int()
    messages = index.incoming.order.index_select(0, drawn.place)
    kept = torch.isin(messages, excluded, invert=True).nonzero().flatten()
    return Messages(*(column.index_select(0, kept) for column in drawn))
