"""Our blocks as DGL's. As in DGL's own blocks, a feature is gathered when it is first read.

DGL's public constructors check and convert each edge type anew, at several times the cost of the
sampling, so this uses the ones beneath them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import dgl
import torch
from dgl import DGLGraph, graph_index, heterograph_index
from dgl.frame import Column, Frame
from dgl.heterograph import DGLBlock
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.block_index import DEGREE, RELATION, WEIGHT
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.structure import cache_of, structure_of
from kgdgl.ops.grouping import grouped
from kgdgl.sampling.blocks import Block

INVERSE_SUFFIX = "^-1"


class _Edges(NamedTuple):
    source: Tensor
    target: Tensor
    relation: Tensor
    place: Tensor
    weight: Tensor


def flat_block(graph: DGLGraph, block: Block) -> DGLBlock:
    """A block with one edge type for all relations, from a graph with one node type."""
    assert block.weights is not None
    edges = _Edges(block.source, block.target, block.relation, block.places, block.weights)
    names, parent = (graph.etypes, graph._edge_frames[0]) if len(graph.etypes) == 1 else (["_E"], None)
    node_frames = _node_frames(graph, block, [block.nodes], [block.nodes], [block.num_targets])
    structure = _bipartite(graph, edges, block.num_sources, block.num_targets)
    return DGLBlock(
        structure, (graph.ntypes,) * 2, names, node_frames, [_edge_frame(graph, block, edges, parent)]
    )


def typed_block(graph: DGLGraph, block: Block, rows: tuple[int, int]) -> DGLBlock:
    """A block with the graph's node types, and its edge types and their inverses as `rows` selects."""
    node_frames, local = _nodes_by_type(graph, block)
    sizes = [frame.num_rows for frame in node_frames]
    edges = _edges_by_type(graph, block, local, rows)
    heads = [graph.ntypes.index(head) for head, _, _ in edges]
    tails = [graph.ntypes.index(tail) + len(graph.ntypes) for _, _, tail in edges]
    parts = [
        _bipartite(graph, part, sizes[head], sizes[tail])
        for (part, _), head, tail in zip(edges.values(), heads, tails, strict=True)
    ]
    structure = heterograph_index.create_heterograph_from_relations(
        graph_index.from_coo(len(sizes), heads, tails, True), parts, dgl.utils.toindex(sizes, "int64")
    )
    edge_frames = [_edge_frame(graph, block, part, parent) for part, parent in edges.values()]
    return DGLBlock(structure, (graph.ntypes,) * 2, [name for _, name, _ in edges], node_frames, edge_frames)


def _nodes_by_type(graph: DGLGraph, block: Block) -> tuple[list[Frame], Tensor]:
    """The node frames, and each source's id within its type. Targets stay first within each."""
    starts = block.nodes.new_tensor(list(structure_of(graph).sources.starts.values()))
    types = torch.bucketize(block.nodes, starts, right=True) - 1
    offsets, pairs, order = grouped(types, block.nodes, types, len(starts))
    nodes, sorted_types = pairs.T.contiguous()
    local = torch.empty_like(types)
    local[order] = torch.arange(len(types), device=block.device) - offsets[sorted_types]
    sizes = offsets.diff().tolist()
    targets = torch.bincount(types[: block.num_targets], minlength=len(starts)).tolist()
    own_ids = (nodes - starts[sorted_types]).split(sizes)
    return _node_frames(graph, block, nodes.split(sizes), own_ids, targets), local


def _edges_by_type(
    graph: DGLGraph, block: Block, local: Tensor, rows: tuple[int, int]
) -> dict[tuple[str, str, str], tuple[_Edges, Frame]]:
    """Each type's edges with the graph's frame for them, in DGL's order of types."""
    assert block.weights is not None
    forward = graph.canonical_etypes
    names = [*forward, *((tail, name + INVERSE_SUFFIX, head) for head, name, tail in forward)]
    wanted = range(rows[0] * len(forward), rows[1] * len(forward))
    if len({names[kind] for kind in wanted}) < len(wanted):
        raise InputError(f"An edge type ends in {INVERSE_SUFFIX!r}, as a block's inverses do. Rename it.")
    edges = _Edges(local[block.source], local[block.target], block.relation, block.places, block.weights)
    kinds = block.relation if len(forward) > 1 else block.relation >= block.num_relations
    offsets, _, order = grouped(kinds, kinds, kinds, len(names))
    sizes = offsets.diff().tolist()
    parts = list(zip(*(column.index_select(0, order).split(sizes) for column in edges), strict=True))
    return {
        names[kind]: (_Edges(*parts[kind]), graph._edge_frames[kind % len(forward)])
        for kind in sorted(wanted, key=names.__getitem__)
    }


def _node_frames(
    graph: DGLGraph, block: Block, nodes: Sequence[Tensor], own_ids: Sequence[Tensor], targets: Sequence[int]
) -> list[Frame]:
    """The sources' frames and then the targets', from each type's ids in the index and in the graph."""
    sources = [ids.to(structure_of(graph).id_type) for ids in own_ids]
    firsts = [ids[:count] for ids, count in zip(sources, targets, strict=True)]
    frames = dgl.utils.extract_node_subframes_for_block(graph, sources, firsts)
    for frame, ids in zip(frames, nodes, strict=False):
        frame[DEGREE] = Column(block.parent.degrees, index=ids)
    return frames


def _edge_frame(graph: DGLGraph, block: Block, edges: _Edges, parent: Frame | None) -> Frame:
    ids = Column(_edge_ids(graph, block.parent), index=edges.place).astype(structure_of(graph).id_type)
    frame = parent.subframe(ids.data) if parent else Frame(num_rows=len(ids))
    frame[dgl.EID], frame[RELATION], frame[WEIGHT] = ids, edges.relation, edges.weight
    if block.num_relations > 1:
        frame[dgl.ETYPE] = Column(edges.relation, deferred_dtype=structure_of(graph).id_type)
    return frame


def _edge_ids(graph: DGLGraph, index: GraphIndex) -> Tensor:
    """DGL's id, which counts within an edge type, for each place in `index.incoming`."""
    cache, key = cache_of(graph), ("edge ids", index.device)  # the places do not depend on the relations
    if key not in cache:
        counts = structure_of(graph).edges.counts.values()
        ids = [torch.arange(count, dtype=torch.int32, device=index.device) for count in counts]
        cache[key] = torch.cat(ids * 2).index_select(0, index.incoming.order)
    return cache[key]


def _bipartite(
    graph: DGLGraph, edges: _Edges, sources: int, targets: int
) -> heterograph_index.HeteroGraphIndex:
    dtype = structure_of(graph).id_type
    ends = (ids.to(dtype, copy=True) for ids in (edges.source, edges.target))
    return heterograph_index.create_unitgraph_from_coo(2, sources, targets, *ends, ["coo", "csr", "csc"])
