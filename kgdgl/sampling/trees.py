"""Receptive fields: a k-ary tree of sampled neighbours for each root."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.index import GraphIndex
from kgdgl.ops.checks import checked_nodes
from kgdgl.sampling.limits import check_fanout, check_field, rows_of
from kgdgl.sampling.pool import Pool
from kgdgl.sampling.pooling import pool_of
from kgdgl.sampling.seeds import hop_seeds

#: Gives the neighbours and relations, two of [nodes, K], of some nodes at some hop.
type Expansion = Callable[[Tensor, int], tuple[Tensor, Tensor]]


class Tree(NamedTuple):
    """B trees, level by level. Node j of a level has children jk to jk + k - 1 in the next.

    nodes[h]: [B, k^h], from the roots at h = 0. relations[h]: [B, k^(h+1)], of the edges that join level
    h + 1 to level h. Below a node with no edges, both are -1.
    """

    nodes: list[Tensor]
    relations: list[Tensor]


def sample_tree(
    index: GraphIndex,
    roots: Tensor,
    k: int,
    hops: int,
    seed: int | None = None,
    direction: str = "both",
    prob: Tensor | None = None,
) -> Tree:
    """Sample `hops` levels of k neighbours below each root, by the rule of `sample_fixed`.

    roots: [B], on the index's device. The result is int64, with relations in [0, 2R).
    """
    check_field(k, hops)
    check_fanout(k, roots.numel() * k ** max(hops - 1, 0))
    if index.is_block:
        raise InputError("Sample from the whole graph, not from a block.")
    roots, seeds = checked_nodes(roots, index.num_targets), hop_seeds(seed, hops)
    pool = (
        Pool(index.incoming, rows_of(direction)) if prob is None else pool_of(index, index, direction, prob)
    )
    return grown_tree(roots, hops, lambda nodes, hop: pool.fixed(nodes, k, seeds[hop], torch.int64))


def grown_tree(roots: Tensor, hops: int, neighbors: Expansion) -> Tree:
    """The trees below `roots`, whose ids are trusted."""
    tree = Tree([roots.reshape(roots.numel(), 1)], [])
    for hop in range(hops):
        below, relations = neighbors(tree.nodes[-1].flatten(), hop)
        shape = roots.numel(), tree.nodes[-1].shape[1] * below.shape[1]
        tree.nodes.append(below.view(shape))
        tree.relations.append(relations.view(shape))
    return tree
