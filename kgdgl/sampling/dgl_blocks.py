"""Our samples as DGL's blocks. As in DGL's own, a feature is gathered when it is first read.

DGL's public constructors check and convert each edge type anew, at several times the cost of the
sampling, so this uses the ones beneath them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import dgl
import torch
from dgl import DGLGraph, graph_index, heterograph_index
from dgl.frame import Column, Frame, Scheme
from dgl.heterograph import DGLBlock
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.block_index import DEGREE, RELATION, WEIGHT
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.structure import structure_of
from kgdgl.ops.grouping import grouped
from kgdgl.sampling.blocks import Hop

INVERSE_SUFFIX = "^-1"
_FORMATS = ["coo", "csr", "csc"]
_SCHEMES = {dtype: Scheme((), dtype) for dtype in (torch.int32, torch.int64, torch.float32)}


class _Edges(NamedTuple):
    """A hop's messages of one edge type."""

    ends: Tensor  # int32 [size, 2]: sources and targets, within their node types
    rows: Tensor  # among the hop's messages
    parent: Frame  # the graph's features for that type


def flat_block(graph: DGLGraph, index: GraphIndex, hop: Hop) -> DGLBlock:
    """A block with one edge type for all relations, from a graph with one node type."""
    drawn, (nodes, source, _) = hop.drawn, hop.sources
    names, parent = (graph.etypes, graph._edge_frames[0]) if len(graph.etypes) == 1 else (["_E"], None)
    structure = _bipartite(source, drawn.target, nodes.numel(), hop.num_targets)
    node_frames = _node_frames(graph, index, [nodes], [nodes], [hop.num_targets])
    edge_frame = _edge_frame(graph, index, hop, None, parent)
    return DGLBlock(structure, (graph.ntypes,) * 2, names, node_frames, [edge_frame])


def typed_block(graph: DGLGraph, index: GraphIndex, hop: Hop, rows: tuple[int, int]) -> DGLBlock:
    """A block with the graph's node types, and its edge types and their inverses as `rows` selects."""
    node_frames, source, target = _nodes_by_type(graph, index, hop)
    sizes, dtype = [frame.num_rows for frame in node_frames], hop.drawn.target.dtype
    edges = _edges_by_type(graph, index, source, target, hop.drawn.relation, rows)
    heads = [graph.ntypes.index(head) for head, _, _ in edges]
    tails = [graph.ntypes.index(tail) + len(graph.ntypes) for _, _, tail in edges]
    parts = [
        _bipartite(_copy(part.ends[:, 0], dtype), _copy(part.ends[:, 1], dtype), sizes[head], sizes[tail])
        for part, head, tail in zip(edges.values(), heads, tails, strict=True)
    ]
    structure = heterograph_index.create_heterograph_from_relations(
        graph_index.from_coo(len(sizes), heads, tails, True), parts, dgl.utils.toindex(sizes, "int64")
    )
    edge_frames = [_edge_frame(graph, index, hop, part.rows, part.parent) for part in edges.values()]
    return DGLBlock(structure, (graph.ntypes,) * 2, [name for _, name, _ in edges], node_frames, edge_frames)


def _nodes_by_type(graph: DGLGraph, index: GraphIndex, hop: Hop) -> tuple[list[Frame], Tensor, Tensor]:
    """The node frames, and each message's two ends as ids within their types. Targets stay first in each."""
    nodes, ends = hop.sources.nodes, (hop.sources.places, hop.drawn.target)
    if len(graph.ntypes) == 1:
        return _node_frames(graph, index, [nodes], [nodes], [hop.num_targets]), *ends
    local = hop.sources.places.new_empty(len(nodes))
    starts = nodes.new_tensor(list(structure_of(graph).sources.starts.values()))
    types = torch.bucketize(nodes, starts, right=True) - 1
    offsets, pairs, order = grouped(types, nodes, types, len(starts))
    nodes, sorted_types = pairs.T.contiguous()
    local[order] = (torch.arange(len(types), device=index.device) - offsets[sorted_types]).to(local)
    sizes = offsets.diff().tolist()
    targets = torch.bincount(types[: hop.num_targets], minlength=len(starts)).tolist()
    own_ids = (nodes - starts[sorted_types]).split(sizes)
    frames = _node_frames(graph, index, nodes.split(sizes), own_ids, targets)
    return frames, local.index_select(0, ends[0]), local.index_select(0, ends[1])


def _edges_by_type(
    graph: DGLGraph,
    index: GraphIndex,
    source: Tensor,
    target: Tensor,
    relation: Tensor,
    rows: tuple[int, int],
) -> dict[tuple[str, str, str], _Edges]:
    """Each type's edges, in DGL's order of types."""
    forward = graph.canonical_etypes
    names = [*forward, *((tail, name + INVERSE_SUFFIX, head) for head, name, tail in forward)]
    wanted = range(rows[0] * len(forward), rows[1] * len(forward))
    if len({names[kind] for kind in wanted}) < len(wanted):
        raise InputError(f"An edge type ends in {INVERSE_SUFFIX!r}, as a block's inverses do. Rename it.")
    kinds = relation if len(forward) > 1 else relation >= index.num_relations
    offsets, ends, order = grouped(kinds, source, target, len(names))
    sizes = offsets.diff().tolist()
    parts = list(zip(ends.split(sizes), order.split(sizes), strict=True))
    return {
        names[kind]: _Edges(*parts[kind], graph._edge_frames[kind % len(forward)])
        for kind in sorted(wanted, key=names.__getitem__)
    }


def _node_frames(
    graph: DGLGraph, index: GraphIndex, nodes: Sequence[Tensor], own_ids: Sequence[Tensor], targets: list[int]
) -> list[Frame]:
    """The sources' frames and then the targets', from each type's ids in the index and in the graph."""
    dtype, sources, firsts = structure_of(graph).id_type, [], []
    for parent, numbers, ids, count in zip(graph._node_frames, nodes, own_ids, targets, strict=True):
        ids = ids if ids.dtype is dtype else ids.to(dtype)
        columns = {dgl.NID: _column(ids), DEGREE: _column(index.degrees, numbers)}
        sources.append(_frame(parent, ids, columns))
        firsts.append(_frame(parent, first := ids[:count], {dgl.NID: _column(first)}))
    return sources + firsts


def _edge_frame(
    graph: DGLGraph, index: GraphIndex, hop: Hop, rows: Tensor | None, parent: Frame | None
) -> Frame:
    """The features of some of a hop's messages, or of all."""
    drawn, dtype = hop.drawn, hop.drawn.target.dtype
    places = drawn.place if rows is None else drawn.place.index_select(0, rows)
    columns = {
        dgl.EID: _column(_edge_ids(graph, hop), places, dtype),
        RELATION: _column(drawn.relation, rows),
        WEIGHT: _column(drawn.weight, rows),
    }
    if index.num_relations > 1:
        columns[dgl.ETYPE] = _column(drawn.relation, rows, dtype)
    return _frame(parent, columns[dgl.EID].data, columns) if parent else _frame(None, places, columns)


def _column(values: Tensor, rows: Tensor | None = None, dtype: torch.dtype | None = None) -> Column:
    """`values[rows]` as `dtype`, worked out when it is read."""
    return Column(values, _SCHEMES[dtype or values.dtype], rows, None, dtype)


def _frame(parent: Frame | None, rows: Tensor, columns: dict[str, Column]) -> Frame:
    """Some rows of the graph's features, if it has any, and our own `columns`."""
    frame = parent.subframe(rows) if parent else Frame(num_rows=rows.numel())
    frame._columns.update(columns)
    return frame


def _edge_ids(graph: DGLGraph, hop: Hop) -> Tensor:
    """DGL's id, which counts within an edge type, for each place in the pool."""
    pool = hop.pool
    if pool.edge_ids is None:
        order, counts = pool.messages.order, structure_of(graph).edges.counts.values()
        ids = [torch.arange(count, dtype=torch.int32, device=order.device) for count in counts]
        pool.edge_ids = torch.cat(ids * 2).index_select(0, order)
    return pool.edge_ids


def _copy(ids: Tensor, dtype: torch.dtype) -> Tensor:
    return ids.to(dtype, copy=True, memory_format=torch.contiguous_format)


def _bipartite(
    source: Tensor, target: Tensor, sources: int, targets: int
) -> heterograph_index.HeteroGraphIndex:
    """DGL keeps the two tensors, which must each begin an allocation."""
    return heterograph_index.create_unitgraph_from_coo(2, sources, targets, source, target, _FORMATS)
