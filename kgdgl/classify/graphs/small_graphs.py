"""Many small graphs, read from a TU folder or from DGL graphs."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kgdgl.data.dgl_fields import DGLFields, array_of, is_dgl, side_by_side
from kgdgl.errors import InputError
from kgdgl.tables.folders import data_files, listed

_NODE_LABELS = ("node_labels", "node_label", "label", "labels", "_TYPE", "feat", "x")
_EDGE_LABELS = ("edge_labels", "edge_label", "label", "labels", "etype", "type", "_TYPE", "feat")
_ATTRIBUTES = ("node_attr", "attr", "feat", "features", "x", "h")
_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class SmallGraphs:
    """Nodes are numbered through all the graphs, in their order. Labels are names: numbers or text.

    sizes: [graphs]; edges: [E, 2]; attributes: [N, A]; first_name: the number of the first graph.
    """

    sizes: np.ndarray
    edges: np.ndarray
    edge_labels: np.ndarray | None
    node_labels: np.ndarray | None
    attributes: np.ndarray
    labels: Any
    first_name: int


def read_tu(folder: Path) -> SmallGraphs:
    """The format of Morris et al. (2020): NAME_A.txt, NAME_graph_indicator.txt and optional labels."""
    found = sorted(folder.glob("*_A.txt")) or sorted(folder.glob("*/*_A.txt"))
    if len(found) != 1:
        raise InputError(
            f"{folder} must hold one NAME_A.txt, as TU data sets do, but has {listed(data_files(folder))}."
        )

    def file(part: str) -> Path:
        return found[0].with_name(f"{found[0].name.removesuffix('_A.txt')}_{part}.txt")

    def optional(part: str, rows: int, dtype: type = np.int64) -> Any:
        return _numbers(file(part), dtype, rows=rows) if file(part).exists() else None

    owners = _numbers(file("graph_indicator"), np.int64, 1)[:, 0]
    _refuse(
        file("graph_indicator"),
        ~np.isin(np.diff(owners, prepend=0), (0, 1)) | (owners < 1),
        "graphs must be numbered 1, 2, 3 in order",
    )
    edges = _numbers(file("A"), np.int64, 2) - 1
    _refuse(
        file("A"), ((edges < 0) | (edges >= len(owners))).any(1), f"nodes are numbered 1 to {len(owners)}"
    )
    _refuse(file("A"), owners[edges[:, 0]] != owners[edges[:, 1]], "an edge must stay inside one graph")
    sizes = np.bincount(owners)[1:]
    labels = [
        optional(f"{part}_labels", rows)
        for part, rows in (("edge", len(edges)), ("node", len(owners)), ("graph", len(sizes)))
    ]
    edge_labels, node_labels, classes = (None if part is None else part[:, 0] for part in labels)
    attributes = optional("node_attributes", len(owners), np.float64)
    attributes = np.empty((len(owners), 0), np.float32) if attributes is None else attributes
    return SmallGraphs(sizes, edges, edge_labels, node_labels, attributes, classes, 1)


def _numbers(path: Path, dtype: type, width: int | None = None, rows: int | None = None) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # an empty file is refused below
            numbers: np.ndarray = np.loadtxt(path, dtype, delimiter=",", ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} must hold numbers, separated by commas: {error}") from None
    if not len(numbers) or numbers.shape != (rows or len(numbers), width or numbers.shape[1]):
        wanted = f"{rows:,} lines, to match the other files" if rows else f"{width} on each line"
        raise InputError(
            f"{path} has {len(numbers):,} lines of {numbers.shape[1]} numbers, but needs {wanted}."
        )
    _refuse(path, ~(abs(numbers) <= _LARGEST).all(1), "numbers must be finite")
    return numbers


def _refuse(path: Path, bad: np.ndarray, rule: str) -> None:
    if bad.any():
        raise InputError(f"{path}, line {bad.argmax() + 1}: {rule}.")


def from_dgl(source: Any, typed_attributes: bool) -> SmallGraphs:
    """A batched graph, graphs, or (graph, label) pairs such as a DGL data set yields.

    typed_attributes: whether to read the attributes of graphs with several node types.
    """
    import dgl

    if is_dgl(source):
        source = dgl.unbatch(source) if source.batch_size > 1 else [source]
    entries = list(source) if isinstance(source, Iterable) or hasattr(source, "__getitem__") else []
    paired = bool(entries) and all(isinstance(entry, tuple) and len(entry) == 2 for entry in entries)
    graphs = [entry[0] for entry in entries] if paired else entries
    if not graphs or not all(is_dgl(graph) and graph.num_nodes() for graph in graphs):
        raise InputError("Expected a TU folder, or a list of DGL graphs with at least one node each.")
    sizes = np.array([graph.num_nodes() for graph in graphs])
    edges, *fields = zip(*(_parts(graph, typed_attributes) for graph in graphs), strict=True)
    edge_labels, node_labels, attributes = (_joined(field) for field in fields)
    ends = np.concatenate([own + start for own, start in zip(edges, np.cumsum(sizes) - sizes, strict=True)])
    attributes = np.empty((sizes.sum(), 0)) if attributes is None else attributes
    if not (abs(attributes) <= _LARGEST).all():
        raise InputError("The node features hold NaN or infinity. Replace them with numbers.")
    labels = [entry[1] for entry in entries] if paired else None
    return SmallGraphs(sizes, ends, edge_labels, node_labels, attributes, labels, 0)


def _parts(
    graph: Any, typed_attributes: bool
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None, np.ndarray | None]:
    """One graph's edges, edge labels, node labels and attributes. Types, if it has any, are its labels."""
    kinds: np.ndarray | None
    if graph.etypes != ["_E"]:
        facts = DGLFields(graph).facts()
        edges = np.stack([facts.heads, facts.tails], 1)
        kinds = facts.relations.names_of(facts.kinds).astype(str)
        if len(graph.ntypes) > 1:
            types = np.asarray(facts.entities.types_of(np.arange(graph.num_nodes())), str)
            return edges, kinds, types, _typed_attributes(graph) if typed_attributes else None
    else:
        edges = np.stack([end.cpu().numpy() for end in graph.edges()], 1)
        kinds = _labels(graph.edata, _EDGE_LABELS)
    vectors = (graph.ndata[name] for name in _ATTRIBUTES if name in graph.ndata)
    floats = (array_of(each).reshape(len(each), -1) for each in vectors if not _is_label(each))
    return edges, kinds, _labels(graph.ndata, _NODE_LABELS), next(floats, None)


def _typed_attributes(graph: Any) -> np.ndarray | None:
    """Each type has columns of its own, in which the other types' nodes have zeros."""
    found = DGLFields(graph).feature_blocks(_ATTRIBUTES)
    blocks = [found.get(ntype, np.empty((graph.num_nodes(ntype), 0))) for ntype in sorted(graph.ntypes)]
    return side_by_side(blocks, lambda block: np.zeros(block.shape[1])) if found else None


def _labels(fields: Mapping[str, Any], names: tuple[str, ...]) -> np.ndarray | None:
    held = (fields[name] for name in names if name in fields and _is_label(fields[name]))
    return next((values.cpu().numpy().ravel() for values in held), None)


def _is_label(values: Any) -> bool:
    return not values.is_floating_point() and values.numel() == len(values)


def _joined(parts: tuple[np.ndarray | None, ...]) -> np.ndarray | None:
    if len({None if part is None else part.shape[1:] for part in parts}) > 1:
        raise InputError("The graphs must all have the same node and edge fields, of the same widths.")
    return None if parts[0] is None else np.concatenate([part for part in parts if part is not None])
