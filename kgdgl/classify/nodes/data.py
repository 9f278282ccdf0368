"""Everything that node classification trains and tests on."""

import functools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from kgdgl.data.attributes import entity_features, with_titles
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

logger = logging.getLogger("kgdgl")

MAX_HELD_OUT = 10_000  # labels in each part, by default
_LABELS = Layout(("entity", "class"), ("type",))


@dataclass(frozen=True, eq=False)
class NodeData:
    """The whole graph, and labels as int32 [n, 2] (entity, class)."""

    kg: KnowledgeGraph
    classes: Vocabulary
    train: np.ndarray
    valid: HeldOut
    test: HeldOut
    features: np.ndarray | None
    summary: dict[str, Any]

    @classmethod
    def read(
        cls,
        triples: Any,
        labels: Source,
        valid: "Source | None" = None,
        test: "Source | None" = None,
        *,
        types: "Source | None" = None,
        features: "Source | None" = None,
        names: "Source | None" = None,
        options: ReadingOptions | None = None,
    ) -> Self:
        """labels, valid, test: tables of entities and their classes. A row with an empty class is skipped."""
        options = options or ReadingOptions()
        kg = with_titles(KnowledgeGraph.of(triples, types, options.columns), names, options.columns)
        labels, valid, test = parts(labels, valid, test, _label_files)
        given = _Labels.read(labels, kg.entities, options)
        classes, rows = given.for_training()
        drawn = Holdout.beside(valid, test, options.holdout, options.seed, MAX_HELD_OUT).by_class(rows[:, 1])
        held = {"valid": HeldOut.of(rows[drawn == VALID]), "test": HeldOut.of(rows[drawn == TEST])}
        for part, source in (("valid", valid), ("test", test)):
            if source is not None:
                held[part] = read_labels(source, kg.entities, classes, options).beyond(rows, f"{part} labels")
        train = rows[drawn == TRAIN]
        summary = kg.summary | {
            "classes": len(classes),
            "labels_outside_the_graph": len(given.entities) - len(rows),
        }
        summary |= split_summary(train, held["valid"], held["test"])
        vectors = entity_features(features, kg.entities, options.columns)
        return cls(kg, classes, train, held["valid"], held["test"], vectors, announced(summary))

    @functools.cached_property
    def fingerprint(self) -> str:
        graph = self.kg.entities, self.kg.relations, self.kg.triples, self.features
        return fingerprint(self.classes, self.train, self.valid.rows, self.test.rows, *graph)


def read_labels(
    source: Source, entities: Vocabulary, classes: Vocabulary, options: ReadingOptions
) -> HeldOut:
    """A table of labels, as entity and class."""
    given = _Labels.read(one_part(source, "test", _label_files), entities, options)
    return HeldOut.of(np.stack([given.entities, class_ids(given.classes, classes)[given.labels]], 1))


def class_ids(given: Vocabulary, classes: Vocabulary) -> np.ndarray:
    """The id of each given class. One tool writes 1.0 and TRUE where another writes 1 and True."""
    plain = [
        Vocabulary(pc.replace_substring_regex(pc.utf8_lower(each.names), r"^(-?\d+)\.0+$", r"\1"))
        for each in (given, classes)
    ]
    exact = classes.ids(given.names)
    return np.where(exact >= 0, exact, plain[1].ids(plain[0].names))


@dataclass(frozen=True)
class _Labels:
    """One row for each labelled entity. entities: -1 outside the graph. labels: ids in `classes`."""

    column: Column
    classes: Vocabulary
    entities: np.ndarray
    labels: np.ndarray

    @classmethod
    def read(cls, source: Source, known: Vocabulary, options: ReadingOptions) -> Self:
        table = read_table(source, _LABELS.choosing(options.columns, known))
        names, texts = table["entity"].names(), table["class"].texts()
        entities = known.ids(names, table["type"].texts() if "type" in table else None, table["entity"].where)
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
