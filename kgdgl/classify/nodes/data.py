"""Everything that node classification trains and tests on."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow.compute as pc

from kgdgl.classify.classes import class_ids
from kgdgl.classify.nodes.leaks import without_label_facts
from kgdgl.classify.options import LabelOptions
from kgdgl.data.attributes import with_features, with_titles
from kgdgl.data.dgl_fields import DGLFields, is_dgl
from kgdgl.data.inheritance import described_like, features_like
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.numbering import fingerprint, numbered
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.splits import TEST, TRAIN, VALID, HeldOut, Holdout
from kgdgl.data.summary import announced, split_summary
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.tables.column import Column, Source
from kgdgl.tables.folders import RDF, data_files, one_part, parts, suffix
from kgdgl.tables.reading import read_table
from kgdgl.tables.roles import Layout
from kgdgl.tables.spelling import warn_of_twins

if TYPE_CHECKING:
    from kgdgl.classify.nodes.record import NodeRecord

logger = logging.getLogger("kgdgl")

MAX_HELD_OUT = 10_000  # labels in each part, by default
_LABELS = Layout(("entity", "class"), ("type",))


@dataclass(frozen=True, eq=False)
class NodeData:
    """The graph, and labels as int32 [n, 2] (entity, class).

    class_counts: of all labels but the user's own validation and test ones.
    """

    kg: KnowledgeGraph
    classes: Vocabulary
    train: np.ndarray
    valid: HeldOut
    test: HeldOut
    class_counts: np.ndarray
    features: np.ndarray | None
    fingerprint: str
    summary: dict[str, Any]

    @classmethod
    def read(
        cls,
        triples: Any,
        labels: Any = None,
        valid: Any = None,
        test: Any = None,
        *,
        types: "Source | None" = None,
        features: "Source | None" = None,
        names: "Source | None" = None,
        options: LabelOptions | None = None,
        like: "NodeRecord | None" = None,
    ) -> Self:
        """labels, valid, test: tables of entities and classes. like: fills in for what is not given."""
        options = options or LabelOptions()
        whole = with_titles(KnowledgeGraph.of(triples, types, options.columns), names, options.columns)
        labels, valid, test = _sources(whole, labels, valid, test)
        whole = described_like(whole, like.entities, like.relations) if like else whole
        given = _Labels.read(labels, whole.entities, options)
        classes, rows = given.for_training()
        drawn = Holdout.beside(valid, test, options.holdout, options.split_seed, MAX_HELD_OUT).by_class(
            rows[:, 1]
        )
        train, held = (
            rows[drawn == TRAIN],
            {"valid": HeldOut.of(rows[drawn == VALID]), "test": HeldOut.of(rows[drawn == TEST])},
        )
        for part, source in (("valid", valid), ("test", test)):
            if source is not None:
                held[part] = read_labels(source, part, whole.entities, classes, options).beyond(
                    rows, f"{part} labels"
                )
        whole, vectors = with_features(whole, features, options.columns, without=given.column.name)
        if vectors is None and like and like.features is not None:
            vectors = features_like(whole.entities, like.entities, like.features.numpy())
        labelled = train, held["valid"].rows, held["test"].rows
        kg = without_label_facts(whole, classes, np.concatenate(labelled), options.label_relation)
        summary = whole.summary | {
            "label_facts": len(whole.triples) - len(kg.triples),
            "classes": len(classes),
            "labels_outside_the_graph": len(given.entities) - len(rows),
        }
        summary = announced(summary | split_summary(train, **held))
        digest = fingerprint(classes, *labelled, whole.entities, whole.relations, whole.triples, vectors)
        return cls(
            kg, classes, train, held["valid"], held["test"], np.bincount(rows[:, 1]), vectors, digest, summary
        )


def read_labels(
    source: Any, part: str, entities: Vocabulary, classes: Vocabulary, options: ReadingOptions
) -> HeldOut:
    """A table of labels, or those of a folder or a DGL graph for "valid" or "test", as entity and class."""
    if is_dgl(source) and (source := DGLFields(source).labels(part)) is None:
        raise InputError(f"The graph has no {part} labels. Give its nodes a label and a {part}_mask.")
    given = _Labels.read(one_part(source, part, _label_files), entities, options)
    return HeldOut.of(np.stack([given.entities, class_ids(given.classes, classes)[given.labels]], 1))


def _sources(kg: KnowledgeGraph, labels: Any, valid: Any, test: Any) -> tuple[Any, Any, Any]:
    """The training, validation and test labels. A folder's or a DGL graph's fill in for those not given."""
    if labels is not None:
        return parts(labels, valid, test, _label_files)
    if kg.origin is None or (labels := kg.origin.labels("train")) is None:
        raise InputError(
            "Give labels: a table of entities and their classes, or a DGL graph's ndata['label']."
        )
    valid = kg.origin.labels("valid") if valid is None else valid
    return labels, valid, kg.origin.labels("test") if test is None else test


@dataclass(frozen=True)
class _Labels:
    """One row for each entity with a class. entities: -1 outside the graph. labels: ids in `classes`."""

    column: Column
    classes: Vocabulary
    entities: np.ndarray
    labels: np.ndarray

    @classmethod
    def read(cls, source: Source, known: Vocabulary, options: ReadingOptions) -> Self:
        table = read_table(source, _LABELS.choosing(options.columns, known))
        names, texts = table["entity"].names(), table["class"].texts()
        entities = known.meant(
            names, table["type"].texts() if "type" in table else None, table["entity"].where
        )
        given = np.asarray(pc.not_equal(texts, ""), bool)
        if not (entities[given] >= 0).any():
            raise InputError(
                f"{table.origin} labels no entity of the graph. It has {names[:3].to_pylist()}, "
                f"and the graph {known.names[:3].to_pylist()}."
            )
        classes, (labels,) = numbered(texts.filter(given))
        warn_of_twins(classes.names)
        identities = np.where(entities >= 0, entities, len(known) + numbered(names)[1][0])[given]
        _, first, same = np.unique(identities, return_index=True, return_inverse=True)
        clashes = np.zeros(len(given), bool)
        clashes[given] = labels != labels[first][same]
        table["entity"].refuse(clashes, "{value} has a second class. Keep one for each entity.")
        return cls(table["class"], classes, entities[given][first], labels[first])

    def for_training(self) -> tuple[Vocabulary, np.ndarray]:
        """The classes and the rows of the entities that are in the graph."""
        inside = self.entities >= 0
        if not inside.all():
            logger.warning("%d labelled entities are not in the graph and are left out.", (~inside).sum())
        used, labels = np.unique(self.labels[inside], return_inverse=True)
        if len(used) < 2:
            raise InputError(
                f"{self.column.where(0)}: the column {self.column.name} has only one class. Give two or more."
            )
        rows = np.stack([self.entities[inside], labels], 1).astype(np.int32)
        return Vocabulary(self.classes.names.take(used)), rows


def _label_files(folder: Path) -> list[Path]:
    return [path for path in data_files(folder) if suffix(path) not in RDF]
