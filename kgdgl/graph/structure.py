"""A DGL graph's nodes and edges, numbered over all its types."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from kgdgl.errors import InputError, suggestion
from kgdgl.graph.index import GraphIndex
from kgdgl.ops.checks import check_ids

if TYPE_CHECKING:
    from dgl import DGLGraph

type Graph = DGLGraph | GraphIndex


@dataclass(frozen=True)
class Numbering:
    """Items of several types in one sequence: those of the first type, then those of the second."""

    counts: dict[Any, int]  # by type
    what: str  # "Node" or "Edge", for messages

    @cached_property
    def starts(self) -> dict[Any, int]:
        return dict(zip(self.counts, itertools.accumulate(self.counts.values(), initial=0), strict=False))

    def by_type(self, values: Any) -> Mapping[Any, Any]:
        """`values` as a dict whose keys are all known. With one type, a bare value will do."""
        if isinstance(values, Tensor) or not isinstance(values, (dict, Mapping)):
            if len(self.counts) > 1:
                raise InputError(f"The graph has several {self.what.lower()} types, so give a dict by type.")
            return dict.fromkeys(self.counts, values)
        for name in values:
            if name not in self.counts:
                hint = suggestion(str(name), map(str, self.counts))
                raise InputError(f"The graph has no {self.what.lower()} type {name!r}.{hint}")
        return values

    def joined(self, ids: Any, device: torch.device) -> Tensor:
        """Checked ids, given by type, as one int64 vector of positions in the sequence."""
        if isinstance(ids, Tensor) and len(self.counts) == 1:
            return self._placed(ids, next(iter(self.counts)), device)
        parts = [self._placed(part, name, device) for name, part in self.by_type(ids).items()]
        if len(parts) == 1:
            return parts[0]
        return torch.cat([torch.empty(0, dtype=torch.int64, device=device), *parts])

    def _placed(self, ids: Any, name: Any, device: torch.device) -> Tensor:
        try:
            ids = ids if isinstance(ids, Tensor) else torch.as_tensor(ids)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{self.what} ids must be integers in a tensor, an array or a list.") from error
        if ids.dim() > 1:
            raise InputError(f"{self.what} ids must be a vector, not of shape {tuple(ids.shape)}.")
        if ids.numel():
            check_ids(ids, self.counts[name], self.what if len(self.counts) == 1 else f"{name!r}")
        if not (ids.dim() and ids.dtype is torch.int64 and ids.device == device):  # torch is slow to see that
            ids = ids.flatten().to(device, torch.int64)
        return ids + self.starts[name] if len(self.counts) > 1 else ids


@dataclass(frozen=True)
class Structure:
    """The sizes of a graph's types. In a whole graph, every node is both a source and a target.

    DGL works out its device and its id type anew each time that they are asked for, so they are kept here.
    """

    sources: Numbering
    targets: Numbering
    edges: Numbering  # by canonical edge type
    device: torch.device
    id_type: torch.dtype


def cache_of(graph: "DGLGraph") -> dict[Any, Any]:
    """Storage that lasts as long as the graph's structure.

    DGL never edits a structure: adding or removing nodes or edges puts a new one in `_graph`.
    """
    if not hasattr(graph, "canonical_etypes"):
        cure = "A KnowledgeGraph has one in .graph."
        if isinstance(graph, Tensor):
            cure = "To sample from an edge_index, pass kgdgl.graph.from_edge_index(edge_index, edge_type)."
        raise InputError(f"Expected a DGL graph, not {type(graph).__name__}. {cure}")
    # `dgl.block_to_graph` shares a block's structure, but numbers its nodes otherwise.
    return vars(graph._graph).setdefault("kgdgl_block" if graph.is_block else "kgdgl", {})


def structure_of(graph: Graph) -> Structure:
    """The graph's types and their sizes. An index has one type of each, named None."""
    if isinstance(graph, GraphIndex):
        nodes = [Numbering({None: count}, "Node") for count in (graph.num_sources, graph.num_targets)]
        return Structure(
            nodes[0], nodes[1], Numbering({None: graph.num_edges}, "Edge"), graph.device, torch.int64
        )
    cache = cache_of(graph)
    if "structure" not in cache:
        cache["structure"] = _read_structure(graph)
    return cache["structure"]


def _read_structure(graph: "DGLGraph") -> Structure:
    edges = Numbering({name: graph.num_edges(name) for name in graph.canonical_etypes}, "Edge")
    if graph.is_block:
        sources = Numbering({name: graph.num_src_nodes(name) for name in graph.srctypes}, "Node")
        targets = Numbering({name: graph.num_dst_nodes(name) for name in graph.dsttypes}, "Node")
        return Structure(sources, targets, edges, graph.device, graph.idtype)
    nodes = Numbering({name: graph.num_nodes(name) for name in graph.ntypes}, "Node")
    return Structure(nodes, nodes, edges, graph.device, graph.idtype)


def triples_of(graph: "DGLGraph") -> Tensor:
    """Every edge as source, edge type, target: int64 [E, 3], by edge type and then by DGL's edge id.

    Nodes are numbered by type; a block's sources begin with all its targets, as `join_features` lays them.
    """
    structure = structure_of(graph)
    ends = [_ends(graph, name) for name in structure.edges.counts]
    sources, targets = (torch.cat(side).long() for side in zip(*ends, strict=True))
    kinds = torch.repeat_interleave(torch.tensor(list(structure.edges.counts.values()), device=graph.device))
    if len(structure.sources.counts) > 1:
        starts, counts = structure.targets.starts, structure.targets.counts
        # Where a type's sources go that are not targets, less the ids that its targets take up.
        later = {
            name: sum(counts.values()) + at - starts[name] - counts[name]
            for name, at in structure.sources.starts.items()
        }
        table = [
            (starts[head], counts[head], later[head], starts[tail])
            for head, _, tail in structure.edges.counts
        ]
        start, count, rest, target_start = torch.tensor(table, device=graph.device).T
        sources += torch.where(sources < count[kinds], start[kinds], rest[kinds])
        targets += target_start[kinds]
    return torch.stack([sources, kinds, targets], dim=1)


def _ends(graph: "DGLGraph", name: tuple[str, str, str]) -> tuple[Tensor, ...]:
    # DGL orders edges by id only from COO, which a graph may be barred from having.
    *ends, ids = graph.edges("all", order=None, etype=name)
    return tuple(torch.empty_like(end).index_put_((ids,), end) for end in ends)
