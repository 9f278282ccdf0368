"""Everything that graph classification trains and tests on."""

import functools
import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from kgdgl.classify.classes import class_ids
from kgdgl.classify.graphs.small_graphs import SmallGraphs, from_dgl, read_tu
from kgdgl.data.feature_ranges import FeatureRanges
from kgdgl.data.numbering import fingerprint, mixed, name_hashes, numbered
from kgdgl.data.summary import announced
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.tables.column import Column
from kgdgl.tables.folders import path_of
from kgdgl.tables.reading import read_table
from kgdgl.tables.roles import Layout

logger = logging.getLogger("kgdgl")

MAX_DEGREE = 63  # nodes with neither labels nor attributes are labelled by their degree, up to this
MAX_NODE_LABELS = 4096


@dataclass(frozen=True)
class GraphSchema:
    """What the numbers in a GraphData mean. attributes: how many there are for each node."""

    node_labels: Vocabulary
    relations: Vocabulary
    classes: Vocabulary
    attributes: int
    ranges: FeatureRanges

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The numbers of features, relations and classes."""
        return len(self.node_labels) + self.attributes, len(self.relations), len(self.classes)


@dataclass(frozen=True, eq=False)
class GraphData:
    """Graphs end to end. Graph g has the nodes node_offsets[g]:node_offsets[g + 1], and likewise the triples.

    features: float32 [N, F], the one-hot node labels and then the attributes. labels: [graphs], -1 for a
    class that the schema lacks. attribute_hashes: uint64 [N], of the attributes as given.
    """

    names: Vocabulary
    node_offsets: np.ndarray
    edge_offsets: np.ndarray
    triples: np.ndarray
    features: np.ndarray
    labels: np.ndarray | None
    schema: GraphSchema
    attribute_hashes: np.ndarray
    summary: dict[str, Any]

    @classmethod
    def read(cls, graphs: Any, labels: Any = None, *, like: GraphSchema | None = None) -> Self:
        """graphs: a TU folder or DGL graphs. labels: one for each graph. like: a trained model's schema."""
        path = path_of(graphs)
        raw = (
            read_tu(path if path.is_dir() else path.parent)
            if path
            else from_dgl(graphs, like is None or like.attributes > 0)
        )
        node_labels, node_ids = _numbered(_node_labels(raw), like.node_labels if like else None, "node")
        kinds = np.zeros(len(raw.edges), int) if raw.edge_labels is None else raw.edge_labels
        relations, kinds = _numbered(kinds, like.relations if like else None, "edge")
        classes, class_of = _classes(raw.labels if labels is None else labels, len(raw.sizes), like)
        schema = like or GraphSchema(
            node_labels, relations, classes, raw.attributes.shape[1], FeatureRanges.of(raw.attributes)
        )
        node_offsets = np.cumsum([0, *raw.sizes])
        triples = np.stack([raw.edges[:, 0], kinds, raw.edges[:, 1]], 1)[kinds >= 0].astype(np.int32)
        triples = triples[np.argsort(triples[:, 0], kind="stable")]
        summary = {"graphs": len(raw.sizes), "nodes": len(raw.attributes), "edges": len(triples)}
        summary |= {
            "node_labels": len(node_labels),
            "relations": len(relations),
            "classes": len(schema.classes),
        }
        names = Vocabulary.of(np.arange(len(raw.sizes)) + raw.first_name)
        edge_offsets = np.searchsorted(triples[:, 0], node_offsets)
        arrays = node_offsets, edge_offsets, triples, _features(raw, node_ids, schema), class_of
        return cls(names, *arrays, schema, _hashes(raw.attributes, schema.ranges), announced(summary))

    def required_labels(self) -> np.ndarray:
        if self.labels is None:
            raise InputError("The graphs have no classes. Give labels, or add a file NAME_graph_labels.txt.")
        return self.labels

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.schema.classes, self.node_offsets, self.triples, self.features, self.labels)

    @functools.cached_property
    def digests(self) -> np.ndarray:
        """An int64 for each graph, from its edges, labels and attributes: the same in any data set."""
        count, sizes = len(self.schema.node_labels), np.diff(self.node_offsets)
        nodes = (np.arange(len(self.features)) - self.node_offsets[:-1].repeat(sizes)).astype(np.uint64) + 1
        if count:
            nodes += name_hashes(self.schema.node_labels)[self.features[:, :count].argmax(1)]
        nodes = mixed(mixed(nodes) + self.attribute_hashes)
        heads, kinds, tails = self.triples.T
        if len(kinds):
            np.add.at(nodes, heads, mixed(nodes[tails] + name_hashes(self.schema.relations)[kinds]))
        return np.add.reduceat(mixed(nodes), self.node_offsets[:-1]).view(np.int64)


def _hashes(attributes: np.ndarray, ranges: FeatureRanges) -> np.ndarray:
    """The sum of each row's float32 bits, and of what float32 loses under a large offset."""
    narrow, centred = attributes.astype(np.float32), [each.column for each in ranges.ranges if each.centred]
    lost = (attributes[:, centred] - narrow[:, centred]).astype(np.float32)
    return np.hstack([narrow, lost]).view(np.uint32).sum(1, dtype=np.uint64)


def _node_labels(raw: SmallGraphs) -> np.ndarray:
    if raw.node_labels is not None:
        return raw.node_labels
    if raw.attributes.shape[1]:
        return np.empty(0, int)
    return np.bincount(raw.edges[:, 1], minlength=len(raw.attributes)).clip(max=MAX_DEGREE)


def _numbered(labels: np.ndarray, known: Vocabulary | None, what: str) -> tuple[Vocabulary, np.ndarray]:
    distinct, ids = np.unique(labels, return_inverse=True)
    if known is None:
        return Vocabulary.of(distinct), ids
    ids = known.ids(distinct)[ids]
    if unseen := np.count_nonzero(ids < 0):
        logger.warning("%d %ss have a label that training never saw; they are ignored.", unseen, what)
    return known, ids


def _features(raw: SmallGraphs, node_ids: np.ndarray, schema: GraphSchema) -> np.ndarray:
    count, width = len(schema.node_labels), raw.attributes.shape[1]
    if width != schema.attributes or bool(count) != bool(len(node_ids)):
        raise InputError(
            f"The model's nodes have {schema.attributes} attributes and {count} labels, but these have "
            f"{width} attributes and {'' if len(node_ids) else 'no '}labels. "
            "Give graphs with the same fields."
        )
    if count > MAX_NODE_LABELS:
        raise InputError(
            f"There are {count:,} node labels; the limit is {MAX_NODE_LABELS:,}. Give attributes instead."
        )
    features = np.zeros((len(raw.attributes), count + width), np.float32)
    features[np.flatnonzero(node_ids >= 0), node_ids[node_ids >= 0]] = 1
    features[:, count:] = schema.ranges.narrowed(raw.attributes)
    return features


def _classes(labels: Any, graphs: int, like: GraphSchema | None) -> tuple[Vocabulary, np.ndarray | None]:
    if labels is None:
        return Vocabulary.of([]), None
    if path_of(labels) or hasattr(labels, "columns"):
        column = read_table(labels, Layout(("class",)))["class"]
    else:
        try:
            texts = [label.item() if hasattr(label, "item") else label for label in labels]
            column = Column("label", pa.chunked_array([texts]), lambda row: f"Graph {row}")
        except (TypeError, ValueError, RuntimeError):
            raise InputError("labels must be a list with one number, or one text, for each graph.") from None
    if len(column) != graphs:
        raise InputError(f"There are {graphs:,} graphs but {len(column):,} labels. Give one for each graph.")
    classes, (ids,) = numbered(column.names())
    return classes, ids if like is None else class_ids(classes, like.classes)[ids]
