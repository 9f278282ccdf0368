"""Exactly k neighbours for each node of a DGL graph."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph import Features, Graph, index_of
from kgdgl.graph.structure import Structure, structure_of
from kgdgl.sampling.seeds import first_seed
from kgdgl.sampling.trees import sample_level


class Neighbors(NamedTuple):
    """[len(nodes), k] each, in the graph's id type; or dicts of them by the type of the nodes asked for."""

    nodes: Features
    relations: Features


def sample_fixed(
    graph: Graph,
    nodes: Any,
    k: int,
    seed: int | None = None,
    *,
    direction: str = "in",
    etypes: Tensor | None = None,
    num_relations: int | None = None,
) -> Neighbors:
    """Draw k of each node's edges, uniformly over all relations together.

    The draw is without replacement where the degree is at least k, and with it otherwise. A node with no
    edges gets -1 throughout. `direction` is "in", "out" or "both"; an out-edge of relation r comes as r + R.
    A seed gives the same sample on any device and thread count; without one, torch's generator supplies it.

    With several node types, `nodes` is a dict by type, and a neighbour's id is one within its own type,
    which its relation names. The sample is drawn on the device of `nodes`.

    >>> import dgl
    >>> graph = dgl.heterograph({("user", "likes", "user"): ([0, 1], [2, 2])})
    >>> sample_fixed(graph, [2, 0], k=2, seed=0).nodes.tolist()
    [[0, 1], [-1, -1]]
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
    found, relations = sample_level(index, ids, k, first_seed(seed), direction)
    if len(structure.sources.counts) > 1:
        found -= _source_starts(structure).to(index.device)[relations]
    if structure.id_type is torch.int32:
        found, relations = found.int(), relations.int()
    if parts is not nodes:
        return Neighbors(found, relations)
    sizes = [torch.as_tensor(part).numel() for part in parts.values()]
    return Neighbors(*(dict(zip(parts, column.split(sizes), strict=True)) for column in (found, relations)))


def _source_starts(structure: Structure) -> Tensor:
    """Where the type of each relation's source begins: [2R + 1], with a last 0 for padding."""
    starts = structure.sources.starts
    return torch.tensor([*(starts[kind[end]] for end in (0, 2) for kind in structure.edges.counts), 0])
