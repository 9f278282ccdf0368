"""What a DGL block from our sampler carries, and its index."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.features import join_features
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.relations import checked_etypes
from kgdgl.graph.structure import structure_of, triples_of

if TYPE_CHECKING:
    from dgl import DGLGraph

DEGREE = "_DEGREE"  # for each source node: its degree in the whole graph, over both directions
WEIGHT = "_WEIGHT"  # for each edge: how many it stands for
RELATION = "_RELATION"  # for each edge: r, or r + R for an inverse
RELATION_COUNT = "kgdgl_relations"  # an attribute with R, on blocks that hold their inverse edges


def block_index(block: "DGLGraph", etypes: Tensor | None, num_relations: int | None) -> GraphIndex:
    """The index of a block, from its edges and features as they are now."""
    count = getattr(block, RELATION_COUNT, None)
    if count is None:
        raise InputError(
            "This block lacks inverse edges, full degrees or sampling weights. "
            'Draw it with kgdgl.sampling.FixedNeighborSampler and direction="both".'
        )
    structure = structure_of(block)
    relation = _edge_feature(block, RELATION)
    if etypes is not None:
        relation, count = _relations(block, relation, count, etypes, num_relations)
    degrees = {name: block.srcnodes[name].data[DEGREE] for name in structure.sources.counts}
    source, _, target = triples_of(block).T.int().contiguous()
    sizes = sum(structure.sources.counts.values()), sum(structure.targets.counts.values())
    return GraphIndex(
        source,
        relation.int(),
        target,
        *sizes,
        count,
        join_features(block, degrees),
        _edge_feature(block, WEIGHT),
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
    return torch.cat([block.edges[kind].data[name] for kind in block.canonical_etypes])
