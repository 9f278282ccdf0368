"""Features by type, as DGL holds them, to and from the single tensors that kernels read."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.structure import Graph, Numbering, structure_of

type Features = Tensor | Mapping[Any, Tensor]


def join_features(graph: Graph, nodes: Features | tuple[Features, Features]) -> Tensor:
    """The source nodes' features in the order of the graph's index: [sources, ...].

    Of DGL's pair (sources, targets) the first is enough, since a block's targets are among its sources.
    """
    structure = structure_of(graph)
    parts = parts_of(structure.sources, nodes[0] if isinstance(nodes, tuple) else nodes, "node features")
    if isinstance(nodes, tuple) and graph.is_block:
        _check_pair(parts, parts_of(structure.targets, nodes[1], "destination features"))
    if len(parts) == 1:
        return next(iter(parts.values()))
    counts = structure.targets.counts
    targets = [part[: counts.get(name, 0)] for name, part in parts.items()]
    return torch.cat(targets + [part[counts.get(name, 0) :] for name, part in parts.items()])


def _check_pair(sources: dict[Any, Tensor], targets: dict[Any, Tensor]) -> None:
    for name, own in targets.items():
        first = sources.get(name, own)[: len(own)]
        if not (first.is_set_to(own) or torch.equal(first, own)):
            raise InputError(
                "A layer takes a block's destination features from its first sources, and this pair's "
                "second part differs from those. Give the sources' features alone."
            )


def split_features(graph: Graph, out: Tensor, like: Features | tuple[Features, Features]) -> Features:
    """A result for the target nodes, as a dict by type if the input `like` was one."""
    if isinstance(like[0] if isinstance(like, tuple) else like, Tensor):
        return out
    counts = structure_of(graph).targets.counts
    return dict(zip(counts, out.split(list(counts.values())), strict=True))


def message_weights(graph: Graph, edge_weight: Features | None, what: str = "edge_weight") -> Tensor | None:
    """`edge_weight` for each message of the graph's index, differentiably; None stays None.

    It is a dict by edge type, or one tensor over the types in turn. On a whole graph an edge's weight
    serves its inverse too, unless the tensor has 2E values. A block's sampling weights are not included.
    """
    if edge_weight is None:
        return None
    edges = structure_of(graph).edges
    if not isinstance(edge_weight, Tensor):
        parts = parts_of(edges, by_canonical_type(graph, edge_weight), "edge weights")
        edge_weight = torch.cat([part.flatten() for part in parts.values()])
    count = sum(edges.counts.values())
    messages = count if graph.is_block else 2 * count
    if edge_weight.shape in ((messages,), (messages, 1)):
        return edge_weight.flatten()
    if edge_weight.shape in ((count,), (count, 1)):
        return edge_weight.flatten().repeat(2)
    raise InputError(f"{what} has shape {tuple(edge_weight.shape)}, but the graph has {count:,} edges.")


def by_canonical_type(graph: Graph, values: Any) -> Any:
    """A dict by edge type with its short names spelled out as triples. Anything else stays as it is."""
    if not isinstance(values, Mapping) or isinstance(graph, GraphIndex):
        return values
    names = [name[1] for name in graph.canonical_etypes]
    full = dict(zip(names, graph.canonical_etypes, strict=True))
    if len(full) < len(names):  # a short name that several types share names none
        full = {name: triple for name, triple in full.items() if names.count(name) == 1}
    return {full.get(name, name): value for name, value in values.items()}


def parts_of(numbering: Numbering, values: Features, what: str) -> dict[Any, Tensor]:
    """Each type's tensor, in the graph's order. A type with no rows may be left out."""
    given = numbering.by_type(values)
    for name, count in numbering.counts.items():
        rows = given[name].shape[:1] if name in given else (0,)
        if rows != (count,):
            where = f" of type {name!r}" if len(numbering.counts) > 1 else ""
            raise InputError(f"The graph needs {count:,} rows of {what}{where}, not {sum(rows):,}.")
    return {name: given[name] for name in numbering.counts if name in given}
