"""The index of a DGL graph, built once for each structure."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.block_index import block_index
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.relations import checked_etypes
from kgdgl.graph.snapshot import Snapshot
from kgdgl.graph.structure import Graph, cache_of, structure_of, triples_of

if TYPE_CHECKING:
    from dgl import DGLGraph


def index_of(
    graph: Graph,
    etypes: Tensor | None = None,
    num_relations: int | None = None,
    device: torch.device | str | None = None,
    compare: bool = False,
) -> GraphIndex:
    """The index of a heterograph, a batch, a homogeneous graph with `etypes`, or a block.

    `num_relations` is the R that the caller has parameters for. The edge types must number R; `etypes`
    need only lie below it. The index is on `device`, or else on the graph's. It is cached until the
    graph or `etypes` changes; `compare` reads all of `etypes`, to notice a write that torch cannot see.
    """
    if isinstance(graph, GraphIndex):
        index = graph if device is None else graph.to(device)
    else:
        index = _cached(graph, etypes, num_relations, device, compare)
    if num_relations not in (None, index.num_relations):
        raise InputError(
            f"The graph has {index.num_relations:,} relations, but the input is sized for {num_relations:,}. "
            "A homogeneous graph needs etypes=, and relation embeddings need a row for each inverse too."
        )
    return index


@dataclass
class _Entry:
    """An index on each device that has asked for it, and the `etypes` that it was built from."""

    given: Snapshot
    by_device: dict[torch.device, GraphIndex] = field(default_factory=dict)

    def serves(self, given: list[Tensor], compare: bool) -> bool:
        looked_at = compare and any(tensor.is_cpu for tensor in given)
        return (not looked_at and self.given.unwritten(given)) or self.given.equals(given)


def _cached(
    graph: "DGLGraph",
    etypes: Tensor | None,
    num_relations: int | None,
    device: torch.device | str | None,
    compare: bool,
) -> GraphIndex:
    cache = cache_of(graph)
    device = structure_of(graph).device if device is None else torch.device(device)
    etypes = etypes if etypes is None or isinstance(etypes, Tensor) else torch.as_tensor(etypes)
    if graph.is_block:
        return block_index(graph, etypes, num_relations).to(device)
    key = ("index", etypes is None, None if etypes is None else num_relations)
    entry, given = cache.get(key), [] if etypes is None else [etypes]
    if entry is None or not entry.serves(given, compare):
        entry = _Entry(Snapshot(given))
    if device not in entry.by_device:
        with torch.inference_mode(False):  # else the index could not serve a later backward pass
            entry.by_device[device] = _whole_index(graph, etypes, num_relations).to(device)
        cache[key] = entry
    return entry.by_device[device]


def _whole_index(graph: "DGLGraph", etypes: Tensor | None, num_relations: int | None) -> GraphIndex:
    triples, count = triples_of(graph), len(graph.canonical_etypes)
    if etypes is not None:
        triples[:, 1], count = checked_etypes(graph, etypes, num_relations)
    return GraphIndex.from_triples(triples, sum(structure_of(graph).sources.counts.values()), count)
