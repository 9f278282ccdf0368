"""Exactly k neighbours for each node of a DGL graph."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph import Features, Graph, index_of
from kgdgl.graph.structure import Structure, structure_of
from kgdgl.sampling.fanouts import fanout_of
from kgdgl.sampling.pooling import pool_of
from kgdgl.sampling.seeds import first_seed


class Neighbors(NamedTuple):
    """[len(nodes), k] each, in the graph's id type; or dicts of them by the type of the nodes asked for."""

    nodes: Features
    relations: Features


def sample_fixed(
    graph: Graph,
    nodes: Any,
    k: Any,
    seed: int | None = None,
    *,
    direction: str = "in",
    etypes: Tensor | None = None,
    num_relations: int | None = None,
    prob: Any = None,
) -> Neighbors:
    """Draw k of each node's edges, over all relations together, or with a dict k of each relation.

    The draw is without replacement where the degree is at least k, and with it otherwise. A node with no
    edges gets -1 throughout. `direction` is "in", "out" or "both"; an out-edge of relation r comes as r + R.
    A seed gives the same sample on any device and thread count; without one, torch's generator supplies it.

    `prob` has a weight for each edge, or names the edge feature that does. Draws then follow the weights,
    and an edge of weight 0 is never drawn, nor counted in the degree.

    With several node types, `nodes` is a dict by type, and a neighbour's id is one within its own type,
    which its relation names. The sample is drawn on the device of `nodes`.

    >>> import dgl
    >>> graph = dgl.heterograph({("user", "likes", "user"): ([0, 1], [2, 2])})
    >>> sample_fixed(graph, [2, 0], k=2, seed=0).nodes.tolist()
    [[0, 1], [-1, -1]]
    >>> sample_fixed(graph, [2], k={"likes": 3}, prob=torch.tensor([0.0, 0.5])).nodes.tolist()
    [[1, 1, 1]]
    """
    structure = structure_of(graph)
    if graph.is_block:
        raise InputError("Sample from the whole graph, not from a block.")
    parts, gpu = structure.targets.by_type(nodes), None
    for part in parts.values():
        if isinstance(part, Tensor) and not part.is_cpu:
            gpu = part.device
    index = index_of(graph, etypes, num_relations, gpu)
    ids = structure.targets.joined(parts, index.device)
    k = fanout_of(graph, index, k)
    pool = pool_of(graph, index, direction, prob, isinstance(k, list))
    found, relations = pool.fixed(ids, k, first_seed(seed), structure.id_type)
    if len(structure.sources.counts) > 1:
        found -= _source_starts(structure).to(found)[relations]
    if parts is not nodes:
        return Neighbors(found, relations)
    sizes = [torch.as_tensor(part).numel() for part in parts.values()]
    return Neighbors(*(dict(zip(parts, column.split(sizes), strict=True)) for column in (found, relations)))


def _source_starts(structure: Structure) -> Tensor:
    """Where the type of each relation's source begins: [2R + 1], with a last 0 for padding."""
    starts = structure.sources.starts
    return torch.tensor([*(starts[kind[end]] for end in (0, 2) for kind in structure.edges.counts), 0])
