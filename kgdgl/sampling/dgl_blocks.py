"""Our blocks as DGL's, with the graph's features attached lazily, as DGL's samplers do it.

DGL's public constructors check and convert each edge type anew, at several times the cost of the
sampling, so this uses the ones beneath them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import dgl
import torch
from dgl import DGLGraph, graph_index, heterograph_index
from dgl.frame import Frame
from dgl.heterograph import DGLBlock
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.blocks import DEGREE, RELATION, WEIGHT
from kgdgl.graph.structure import structure_of
from kgdgl.ops.grouping import grouped
from kgdgl.sampling.blocks import Block

INVERSE_SUFFIX = "^-1"


class _Edges(NamedTuple):
    source: Tensor
    target: Tensor
    relation: Tensor
    ids: Tensor  # in the graph, within their edge type
    weight: Tensor


def flat_block(graph: DGLGraph, block: Block) -> DGLBlock:
    """A block with one edge type for all relations, from a graph with one node type."""
    edges = _edges(graph, block, block.source, block.target)
    single = len(graph.canonical_etypes) == 1
    frame = _edge_frame(graph._edge_frames[0] if single else None, edges)
    if block.num_relations > 1:
        frame[dgl.ETYPE] = edges.relation
    node_frames = _node_frames(graph, [block.nodes], [block.degrees], [block.num_targets])
    structure = _bipartite(edges, block.num_sources, block.num_targets)
    return DGLBlock(
        structure, (graph.ntypes, graph.ntypes), graph.etypes if single else ["_E"], node_frames, [frame]
    )


def typed_block(graph: DGLGraph, block: Block, rows: tuple[int, int]) -> DGLBlock:
    """A block with the graph's node types, and its edge types and their inverses as `rows` selects."""
    node_frames, local = _nodes_by_type(graph, block)
    sizes = [frame.num_rows for frame in node_frames]
    edges = _edges_by_type(graph, block, local, rows)
    heads = [graph.ntypes.index(head) for head, _, _ in edges]
    tails = [graph.ntypes.index(tail) + len(graph.ntypes) for _, _, tail in edges]
    parts = [
        _bipartite(part, sizes[head], sizes[tail])
        for (part, _), head, tail in zip(edges.values(), heads, tails, strict=True)
    ]
    structure = heterograph_index.create_heterograph_from_relations(
        graph_index.from_coo(len(sizes), heads, tails, True), parts, dgl.utils.toindex(sizes, "int64")
    )
    edge_frames = [_edge_frame(parent, part) for part, parent in edges.values()]
    names = [name for _, name, _ in edges]
    return DGLBlock(structure, (graph.ntypes, graph.ntypes), names, node_frames, edge_frames)


def _nodes_by_type(graph: DGLGraph, block: Block) -> tuple[list[Frame], Tensor]:
    """The node frames, and each source's id within its type. Targets stay first within each."""
    starts = torch.tensor(list(structure_of(graph).sources.starts.values()), device=block.device)
    types = torch.bucketize(block.nodes, starts, right=True) - 1
    offsets, pairs, order = grouped(types, block.nodes - starts[types], types, len(starts))
    local = torch.empty_like(types)
    local[order] = torch.arange(len(types), device=block.device) - offsets[pairs[:, 1]]
    sizes = offsets.diff().tolist()
    targets = torch.bincount(types[: block.num_targets], minlength=len(starts)).tolist()
    return _node_frames(graph, pairs[:, 0].split(sizes), block.degrees[order].split(sizes), targets), local


def _edges_by_type(
    graph: DGLGraph, block: Block, local: Tensor, rows: tuple[int, int]
) -> dict[tuple[str, str, str], tuple[_Edges, Frame]]:
    """Each type's edges with the graph's frame for them, in DGL's order of types."""
    forward = graph.canonical_etypes
    names = [*forward, *((tail, name + INVERSE_SUFFIX, head) for head, name, tail in forward)]
    wanted = range(rows[0] * len(forward), rows[1] * len(forward))
    if len({names[kind] for kind in wanted}) < len(wanted):
        raise InputError(
            f"An edge type ends in {INVERSE_SUFFIX!r}, which blocks keep for inverses. Rename it."
        )
    edges = _edges(graph, block, local[block.source], local[block.target])
    kinds = block.relation if len(forward) > 1 else block.relation >= block.num_relations
    offsets, _, order = grouped(kinds, kinds, kinds, len(names))
    sizes = offsets.diff().tolist()
    parts = list(zip(*(column.index_select(0, order).split(sizes) for column in edges), strict=True))
    return {
        names[kind]: (_Edges(*parts[kind]), graph._edge_frames[kind % len(forward)])
        for kind in sorted(wanted, key=names.__getitem__)
    }


def _edges(graph: DGLGraph, block: Block, source: Tensor, target: Tensor) -> _Edges:
    ids = block.edges
    if len(graph.canonical_etypes) > 1:
        starts = list(structure_of(graph).edges.starts.values())
        ids = ids - ids.new_tensor(starts * 2).index_select(0, block.relation)
    assert block.weights is not None
    source, target, relation, ids = (part.to(graph.idtype) for part in (source, target, block.relation, ids))
    return _Edges(source, target, relation, ids, block.weights)


def _node_frames(
    graph: DGLGraph, nodes: Sequence[Tensor], degrees: Sequence[Tensor], targets: Sequence[int]
) -> list[Frame]:
    sources = [ids.to(graph.idtype).contiguous() for ids in nodes]
    firsts = [ids[:count] for ids, count in zip(sources, targets, strict=True)]
    frames = dgl.utils.extract_node_subframes_for_block(graph, sources, firsts)
    for frame, degree in zip(frames, degrees, strict=False):
        frame[DEGREE] = degree
    return frames


def _edge_frame(parent: Frame | None, edges: _Edges) -> Frame:
    frame = parent.subframe(edges.ids) if parent else Frame(num_rows=len(edges.ids))
    frame.update({dgl.EID: edges.ids, RELATION: edges.relation, WEIGHT: edges.weight})
    return frame


def _bipartite(edges: _Edges, num_sources: int, num_targets: int) -> heterograph_index.HeteroGraphIndex:
    return heterograph_index.create_unitgraph_from_coo(
        2, num_sources, num_targets, edges.source, edges.target, ["coo", "csr", "csc"]
    )
