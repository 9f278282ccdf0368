"""A DGL graph and what its fields hold, under the names that DGL's own data sets give them."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from kgdgl.data import format_1
from kgdgl.data.numbering import numbered
from kgdgl.data.triples import UNTYPED, Facts
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError

if TYPE_CHECKING:
    import dgl

NODE_TYPES = ("_TYPE", "ntype")
EDGE_TYPES = ("etype", "_TYPE", "rel_type")
FEATURES = ("feat", "feature", "features")
_LABELS = ("label", "labels")
# DGL's knowledge graphs hold each fact reversed too, and only the *_edge_mask leave those copies out.
_MASKS = {
    "train": ("train_edge_mask", "train_mask"),
    "valid": ("valid_edge_mask", "val_mask", "valid_mask"),
    "test": ("test_edge_mask", "test_mask"),
}


def is_dgl(source: Any) -> bool:
    return "dgl" in sys.modules and isinstance(source, sys.modules["dgl"].DGLGraph)


@dataclass(frozen=True)
class DGLFields:
    """A node is named by its id. etypes: each edge's relation. typed: whether a field may give types."""

    graph: "dgl.DGLGraph"
    etypes: Any = None
    typed: bool = True

    def __post_init__(self) -> None:
        if not is_dgl(self.graph) or self.graph.is_block:
            raise InputError(f"Expected a whole DGL graph, not a {type(self.graph).__name__}.")

    def facts(self, part: str | None = None) -> Facts:
        """The edges that the masks put in "train", "valid" or "test", or all."""
        graph, (entities, ids) = self.graph, self._entities()
        types, edges, ends = sorted(graph.ntypes), graph.canonical_etypes, []
        masks = [_mask(graph.edges[edge].data, graph.num_edges(edge), part) for edge in edges]
        for edge, mask in zip(edges, masks, strict=True):
            heads, tails = (end.cpu().numpy()[mask] for end in graph.edges(etype=edge))
            ends.append((ids[edge[0]][heads], ids[edge[2]][tails]))
        heads, tails = map(np.concatenate, zip(*ends, strict=True))
        if (kinds := self._relations()) is not None:
            relations, kinds = _numbered(kinds[masks[0]])
            return Facts(entities, relations, heads, kinds, tails)
        relations, kinds = _numbered(np.array(graph.etypes))
        edgeless = tuple(
            (types.index(head), int(kind), types.index(tail))
            for (head, _, tail), kind, mask in zip(edges, kinds, masks, strict=True)
            if not mask.any()
        )
        return Facts(
            entities, relations, heads, kinds.repeat([mask.sum() for mask in masks]), tails, edgeless
        )

    def features(self) -> dict[str, np.ndarray] | None:
        """A table of features. A node has the middle value in the columns of the other types."""
        blocks = {ntype: block for ntype, block in self.feature_blocks().items() if block.size}
        if not blocks:
            return None
        values = side_by_side(list(blocks.values()), lambda block: np.quantile(block, 0.5, 0, method="lower"))
        return self._named({ntype: np.arange(len(block)) for ntype, block in blocks.items()}) | {
            "feat": values
        }

    def feature_blocks(self, names: tuple[str, ...] = FEATURES) -> dict[str, np.ndarray]:
        """[nodes, width] for each type that has features."""
        found = {ntype: _field(self.graph.nodes[ntype].data, names) for ntype in self.graph.ntypes}
        return {t: x.reshape(len(x), math.prod(x.shape[1:])) for t, x in found.items() if x is not None}

    def labels(self, part: str) -> pa.Table | None:
        """A table of the nodes that the masks put in `part`, and their classes. -1 and NaN are no class."""
        nodes, classes = {}, []
        for ntype in self.graph.ntypes:
            data, count = self.graph.nodes[ntype].data, self.graph.num_nodes(ntype)
            if (labels := _column(data, _LABELS)) is not None:
                nodes[ntype] = np.flatnonzero(_mask(data, count, part) & _has_class(labels))
                classes.append(labels[nodes[ntype]])
        return (
            pa.table(self._named(nodes) | {"class": np.concatenate(classes)})
            if sum(map(len, classes))
            else None
        )

    def _named(self, nodes: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        types = {"type": np.repeat(list(nodes), [len(ids) for ids in nodes.values()])}
        return {"entity": np.concatenate(list(nodes.values()))} | (types if self.graph.ntypes[1:] else {})

    def _entities(self) -> tuple[Vocabulary, dict[str, np.ndarray]]:
        """The names, grouped by type, and for each of the graph's node types its nodes' ids among them."""
        types = tuple(sorted(self.graph.ntypes))
        counts = [self.graph.num_nodes(ntype) for ntype in types]
        names = pa.array(np.concatenate([np.arange(count) for count in counts])).cast(pa.string())
        ids = dict(zip(types, np.split(np.arange(len(names)), np.cumsum(counts)), strict=False))
        if types not in (("_N",), (UNTYPED,)):
            return Vocabulary(names, types, np.repeat(np.arange(len(types), dtype=np.int32), counts)), ids
        given = _column(self.graph.ndata, NODE_TYPES) if self.typed else None
        if given is None or (given == given[:1]).all():
            return Vocabulary(names), ids
        found, type_ids = _numbered(given)
        order = np.argsort(type_ids, kind="stable")
        entities = Vocabulary(names.take(order), tuple(found.names.to_pylist()), type_ids[order])
        return entities, {types[0]: np.argsort(order)}

    def _relations(self) -> np.ndarray | None:
        graph, etypes = self.graph, self.etypes
        if etypes is None:
            return _column(graph.edata, EDGE_TYPES) if graph.etypes == ["_E"] else None
        ids = np.asarray(etypes.cpu() if hasattr(etypes, "cpu") else etypes).ravel()
        if len(graph.canonical_etypes) != 1 or len(ids) != graph.num_edges() or ids.dtype.kind not in "iu":
            raise InputError("etypes must hold one whole number for each edge of a graph with one edge type.")
        return ids


def array_of(values: Any) -> np.ndarray:
    """numpy has no bfloat16."""
    values = values.detach().cpu()
    return (values.float() if values.is_floating_point() and values.itemsize < 4 else values).numpy()


def side_by_side(blocks: list[np.ndarray], filling: Any) -> np.ndarray:
    """The blocks along a diagonal, with `filling(block)` above and below each."""
    if len(blocks) == 1:
        return blocks[0]
    fills = [filling(block.astype(np.float64)) for block in blocks]
    return np.block(
        [
            [block if j == i else np.tile(fill, (len(block), 1)) for j, fill in enumerate(fills)]
            for i, block in enumerate(blocks)
        ]
    )


def _field(data: Mapping[str, Any], names: tuple[str, ...]) -> np.ndarray | None:
    """The first of these fields that the nodes or edges have."""
    return None if format_1.IN_FORCE.get() else next((array_of(data[n]) for n in names if n in data), None)


def _column(data: Mapping[str, Any], names: tuple[str, ...]) -> np.ndarray | None:
    values = _field(data, names)
    if values is not None and values.size != len(values):
        raise InputError(
            f"The graph's {next(name for name in names if name in data)} has the shape {list(values.shape)}. "
            "Keep one column of it: one value for each node or edge."
        )
    return None if values is None else values.ravel()


def _mask(data: Mapping[str, Any], count: int, part: str | None) -> np.ndarray:
    """Whatever is held out never trains; without a training mask, all the rest does."""
    given = None if part is None else _column(data, _MASKS[part])
    mask = np.full(count, part in (None, "train")) if given is None else given.astype(bool)
    return mask & ~_mask(data, count, "valid") & ~_mask(data, count, "test") if part == "train" else mask


def _has_class(labels: np.ndarray) -> np.ndarray:
    """-1 is a class where it is the only one besides 1."""
    return np.isin(labels, (-1, 1)).all() | ~(np.isnan(labels) | (labels == -1))


def _numbered(values: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
    distinct, rows = np.unique(values, return_inverse=True)
    names, (ids,) = numbered(pa.chunked_array([list(map(str, distinct))], pa.string()))
    return names, ids[rows]
