"""PyTorch Geometric's form of a graph: a [2, E] tensor of the edges' ends, and a relation for each."""

import numbers
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from kgdgl.errors import InputError
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.relations import checked_relations
from kgdgl.graph.snapshot import Snapshot
from kgdgl.graph.structure import Graph
from kgdgl.ops.checks import check_ids


class _Entry(NamedTuple):
    edges: Tensor  # shares the user's memory and its count of writes, but does not keep the tensor alive
    given: Snapshot
    key: tuple[Any, ...]
    built: GraphIndex


_entries = WeakIdKeyDictionary()  # by `edge_index`


def from_edge_index(
    edge_index: Tensor,
    etypes: Tensor | None = None,
    num_nodes: int | None = None,
    num_relations: int | None = None,
    device: torch.device | str | None = None,
) -> GraphIndex:
    """The index of the edges `edge_index[0]` → `edge_index[1]`, which samplers and layers take as a graph.

    Each count is the largest id plus one unless it is given. The index is on `device`, or else beside
    `edge_index`. It is kept while that tensor lives, and built anew if it or `etypes` changes.

    >>> from_edge_index(torch.tensor([[0, 1], [2, 2]]), torch.tensor([0, 1])).degrees
    tensor([1., 1., 2.])
    """
    if not isinstance(edge_index, Tensor) or edge_index.dim() != 2 or len(edge_index) != 2:
        found = list(edge_index.shape) if isinstance(edge_index, Tensor) else type(edge_index).__name__
        raise InputError(f"edge_index must be a tensor [2, E] of sources and targets, not {found}.")
    key, entry = (num_nodes, num_relations, device), _entries.get(edge_index)
    given = [] if etypes is None else [torch.as_tensor(etypes)]
    # Reading the values finds a write that torch cannot see, but would wait for a GPU.
    unread = entry and not edge_index.is_cpu and entry.given.unwritten([entry.edges, *given])
    edges = entry.edges if entry and unread else edge_index.detach()
    if entry and entry.key == key and (unread or entry.given.equals([edges, *given])):
        index, snapshot = entry.built, entry.given
    else:
        with torch.inference_mode(False):  # else the index could not serve a later backward pass
            index = _index(edges, next(iter(given), None), num_nodes, num_relations).to(
                device or edges.device
            )
            snapshot = Snapshot([edges, *given])
    _entries[edge_index] = _Entry(edges, snapshot, key, index)
    return index


def layer_graph(graph: Graph | Tensor, rows: Any, etypes: Tensor | None, num_relations: int) -> Graph:
    """A layer's graph as it is, or the index of an `edge_index` whose nodes each have one of `rows`."""
    if not isinstance(graph, Tensor):
        return graph
    if not isinstance(rows, Tensor) or not rows.dim():
        raise InputError("With edge_index, give one tensor with a row for each node, not a pair or a dict.")
    return from_edge_index(graph, etypes, len(rows), num_relations if etypes is not None else 1, rows.device)


def _index(edges: Tensor, etypes: Tensor | None, nodes: int | None, relations: int | None) -> GraphIndex:
    if nodes is None:
        check_ids(edges, 2**63 - 1, "Node")
        nodes = int(edges.max()) + 1 if edges.numel() else 0
    if not isinstance(nodes, numbers.Integral) or nodes < 0:
        raise InputError(f"num_nodes must be a whole number, not {nodes!r}.")
    check_ids(edges, nodes, "Node")
    etypes = torch.zeros_like(edges[0]) if etypes is None else etypes
    etypes, relations = checked_relations(etypes, edges.shape[1], relations)
    triples = torch.stack([edges[0], etypes.to(edges), edges[1]], dim=1)
    return GraphIndex.from_triples(triples, int(nodes), relations)
