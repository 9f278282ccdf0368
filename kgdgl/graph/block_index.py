"""The index of a DGL block: one from our sampler, with what that adds to it, or one from DGL's own."""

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
RELATION_COUNT = "kgdgl_relations"  # an attribute with R, on our sampler's blocks
_NODE_ID = "_ID"  # dgl.NID


def block_index(block: "DGLGraph", etypes: Tensor | None, num_relations: int | None) -> GraphIndex:
    """The index of a block, from its edges and features as they are now. Each edge is one message."""
    structure = structure_of(block)
    _check_targets_first(block, structure)
    source, kinds, target = triples_of(block).T.int().contiguous()
    sizes = sum(structure.sources.counts.values()), sum(structure.targets.counts.values())
    for ends, size in zip((source, target), sizes, strict=True):
        check_ids(ends, size, "Node")  # DGL hands out views of them, which a user may have written to
    degrees, weights = _given_degrees(block, structure), None
    if hasattr(block, RELATION_COUNT) or any(RELATION in frame for frame in block._edge_frames):
        _check_whole(block, degrees)
        relation, count = _sampled_relations(block, etypes, num_relations)
        weights = _edge_feature(block, WEIGHT)
    elif etypes is None:
        relation, count = kinds, len(structure.edges.counts)
    else:
        relation, count = checked_etypes(block, etypes, num_relations and 2 * num_relations)
        count = num_relations or count
    if degrees is None:
        outer = torch.bincount(source, minlength=sizes[0])[sizes[1] :]
        degrees = torch.cat([torch.bincount(target, minlength=sizes[1]), outer]).float()
    return GraphIndex(source, relation.int(), target, *sizes, count, degrees, weights)


def _check_targets_first(block: "DGLGraph", structure: Structure) -> None:
    """Raise unless the targets of each type are its first sources, as far as the block's ids tell."""
    sources, targets = structure.sources.counts, structure.targets.counts
    fits = list(sources) == list(targets) and all(sources[name] >= count for name, count in targets.items())
    for before, after in zip(block._node_frames, block._node_frames[len(sources) :], strict=False):
        if fits and _NODE_ID in before and _NODE_ID in after:
            fits = torch.equal(before[_NODE_ID][: after.num_rows], after[_NODE_ID])
    if not fits:
        raise InputError(
            "A layer reads each destination node's own features, so a block's source nodes must begin with "
            "its destination nodes. Make it with dgl.to_block and include_dst_in_src=True."
        )


def _given_degrees(block: "DGLGraph", structure: Structure) -> Tensor | None:
    frames = dict(zip(structure.sources.counts, block._node_frames, strict=False))
    if not any(DEGREE in frame for frame in frames.values()):
        return None
    degrees = join_features(block, {name: frame[DEGREE] for name, frame in frames.items() if DEGREE in frame})
    if degrees.dim() != 1:
        raise InputError(f"{DEGREE} must hold one number for each node, not {list(degrees.shape[1:])}.")
    return degrees.float()


def _check_whole(block: "DGLGraph", degrees: Tensor | None) -> None:
    has_features = all(RELATION in frame and WEIGHT in frame for frame in block._edge_frames)
    if not (has_features and hasattr(block, RELATION_COUNT)) or degrees is None:
        raise InputError(
            "This block has lost the relations, degrees or sampling weights that FixedNeighborSampler gave "
            "it. Pass it to the layer as it came."
        )


def _sampled_relations(
    block: "DGLGraph", etypes: Tensor | None, num_relations: int | None
) -> tuple[Tensor, int]:
    """Our sampler's relations or the caller's `etypes`, which may or may not mark inverses; and their R."""
    sampled, count = _edge_feature(block, RELATION), getattr(block, RELATION_COUNT)
    check_ids(sampled, 2 * count, "Relation")
    if etypes is None:
        return sampled, count
    if count > 1 and etypes.shape == sampled.shape and torch.equal(etypes.to(sampled.device), sampled):
        etypes, num_relations = sampled % count, num_relations or count
    etypes, total = checked_etypes(block, etypes, num_relations)
    return etypes + total * (sampled >= count), total


def _edge_feature(block: "DGLGraph", name: str) -> Tensor:
    return torch.cat([frame[name] for frame in block._edge_frames])
