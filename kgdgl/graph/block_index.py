"""What a DGL block from our sampler carries, and its index."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.features import join_features
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.relations import checked_etypes
from kgdgl.graph.structure import Structure, structure_of, triples_of
from kgdgl.ops.checks import check_ids

if TYPE_CHECKING:
    from dgl import DGLGraph

DEGREE = "_DEGREE"  # for each source node: its degree in the whole graph, over both directions
WEIGHT = "_WEIGHT"  # for each edge: how many it stands for
RELATION = "_RELATION"  # for each edge: r, or r + R for an inverse
RELATION_COUNT = "kgdgl_relations"  # an attribute with R, on blocks that hold their inverse edges


def block_index(block: "DGLGraph", etypes: Tensor | None, num_relations: int | None) -> GraphIndex:
    """The index of a block, from its edges and features as they are now."""
    count = getattr(block, RELATION_COUNT, None)
    structure = structure_of(block)
    if count is None or not _is_whole(block, structure):
        raise InputError(
            "This block lacks inverse edges, full degrees or sampling weights. "
            'Draw it with kgdgl.sampling.FixedNeighborSampler and direction="both".'
        )
    relation = _edge_feature(block, RELATION)
    check_ids(relation, 2 * count, "Relation")
    if etypes is not None:
        relation, count = _relations(block, relation, count, etypes, num_relations)
    degrees = {name: block.srcnodes[name].data[DEGREE] for name in structure.sources.counts}
    source, _, target = triples_of(block).T.int().contiguous()
    sizes = sum(structure.sources.counts.values()), sum(structure.targets.counts.values())
    for ends, size in zip((source, target), sizes, strict=True):
        check_ids(ends, size, "Node")  # DGL hands out views of them, which a user may have written to
    return GraphIndex(
        source,
        relation.int(),
        target,
        *sizes,
        count,
        join_features(block, degrees),
        _edge_feature(block, WEIGHT),
    )


def _is_whole(block: "DGLGraph", structure: Structure) -> bool:
    """Whether the block still has its features, and a source for each target."""
    return (
        all(DEGREE in frame for frame in block._node_frames[: len(structure.sources.counts)])
        and all(RELATION in frame and WEIGHT in frame for frame in block._edge_frames)
        and all(structure.sources.counts[name] >= count for name, count in structure.targets.counts.items())
    )


def _relations(
    block: "DGLGraph", sampled: Tensor, count: int, etypes: Tensor, num_relations: int | None
) -> tuple[Tensor, int]:
    """Relations from the caller's `etypes`, which may or may not mark the inverses, and their R."""
    if count > 1 and etypes.shape == sampled.shape and torch.equal(etypes.to(sampled.device), sampled):
        etypes, num_relations = sampled % count, num_relations or count
    etypes, total = checked_etypes(block, etypes, num_relations)
    return etypes + total * (sampled >= count), total


def _edge_feature(block: "DGLGraph", name: str) -> Tensor:
    return torch.cat([frame[name] for frame in block._edge_frames])
