"""Everything that link prediction trains and tests on."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kgdgl.data.attributes import with_features, with_titles
from kgdgl.data.dgl_fields import is_dgl
from kgdgl.data.inheritance import described_like
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.lookups import columns_of, ids_in_facts, without_titles
from kgdgl.data.numbering import among, distinct_rows, fingerprint, name_hashes, sorted_set
from kgdgl.data.splits import TEST, TRAIN, VALID, HeldOut, Holdout
from kgdgl.data.summary import announced, split_summary
from kgdgl.data.triples import Facts, read_facts, triple_files
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.links.options import TripleOptions
from kgdgl.tables.column import Source
from kgdgl.tables.folders import one_part, parts

MAX_HELD_OUT = 10_000  # pairs of entities in each part, by default


@dataclass(frozen=True, eq=False)
class LinkData:
    """kg: the training facts. valid, test: facts of the target relations. known: every fact of any part.

    withheld: the facts that our own split took out of the training source.
    """

    kg: KnowledgeGraph
    valid: HeldOut
    test: HeldOut
    known: np.ndarray
    withheld: np.ndarray
    features: np.ndarray | None
    summary: dict[str, Any]

    @classmethod
    def read(
        cls,
        triples: Any,
        valid: Any = None,
        test: Any = None,
        *,
        types: "Source | None" = None,
        features: "Source | None" = None,
        names: "Source | None" = None,
        options: TripleOptions | None = None,
        like: tuple[Vocabulary, Vocabulary] | None = None,
    ) -> Self:
        """triples: a file, a folder, a DataFrame, a KnowledgeGraph or a DGL graph.

        like: an earlier model's entities and relations, whose types and titles carry over.
        """
        options = options or TripleOptions()
        triples, valid, test = parts(triples, valid, test, triple_files)
        whole = with_titles(KnowledgeGraph.of(triples, types, options.columns), names, options.columns)
        whole = described_like(whole, *like) if like else whole
        valid = whole.masked("valid") if valid is None else valid
        test = whole.masked("test") if test is None else test
        targets = whole.relations.require(options.target_relation, "relation")
        given = {
            part: _Given.read(source, part, whole.entities, whole.relations, options)
            for part, source in (("valid", valid), ("test", test))
            if source is not None
        }
        holdout = Holdout.beside(valid, test, options.holdout, options.split_seed, MAX_HELD_OUT)
        train, withheld, held = _carved(whole, holdout, targets)
        held |= {part: facts.held_out(targets, whole.triples, part) for part, facts in given.items()}
        summary = whole.summary | split_summary(train, held["valid"], held["test"])
        for part, facts in given.items():
            summary |= facts.overlap(train, part)
        if repeated := int(among(held["test"].rows, held["valid"].rows).sum()):
            summary["test_also_in_valid"] = repeated
        kg = dataclasses.replace(whole, triples=train)
        kg, vectors = with_features(kg, features, options.columns)
        known = _known(whole, [facts.part.rows for facts in given.values()])
        return cls(kg, held["valid"], held["test"], known, withheld, vectors, announced(summary))

    def with_validation(self, options: TripleOptions) -> Self:
        """This data or, if it has no validation facts, what our default split would leave of it."""
        if len(self.valid.rows):
            return self
        holdout = Holdout.beside(None, self.test or None, None, options.split_seed, MAX_HELD_OUT)
        train, _, held = _carved(
            self.kg, holdout, self.relations.require(options.target_relation, "relation")
        )
        return dataclasses.replace(self, kg=dataclasses.replace(self.kg, triples=train), valid=held["valid"])

    @property
    def entities(self) -> Vocabulary:
        return self.kg.entities

    @property
    def relations(self) -> Vocabulary:
        return self.kg.relations

    @property
    def train(self) -> np.ndarray:
        return self.kg.triples

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(
            self.entities, self.relations, self.train, self.valid.rows, self.test.rows, self.features
        )


def read_graph(
    source: Any, entities: Vocabulary, relations: Vocabulary, options: TripleOptions
) -> KnowledgeGraph:
    """Facts beside the training data, which has these names."""
    if isinstance(source, KnowledgeGraph) or is_dgl(source):
        return KnowledgeGraph.of(source)
    facts = read_facts(source, columns_of(source, options), entities)
    return KnowledgeGraph.from_facts(without_titles(facts, entities, relations))


def read_test_triples(
    source: Any, entities: Vocabulary, relations: Vocabulary, train: np.ndarray, options: TripleOptions
) -> HeldOut:
    """A test file's facts of the target relations, without those that `train` has too."""
    source = one_part(source, "test", triple_files)
    targets = relations.require(options.target_relation, "relation")
    return _Given.read(source, "test", entities, relations, options).held_out(targets, train, "test")


@dataclass(frozen=True)
class _Given:
    """The distinct facts of a validation or test source, and how many of its names training lacks."""

    part: HeldOut
    new_names: int

    @classmethod
    def read(
        cls, source: Any, part: str, entities: Vocabulary, relations: Vocabulary, options: TripleOptions
    ) -> Self:
        own = read_graph(source, entities, relations, options)
        own = own.masked(part) or own
        rows = ids_in_facts(Facts(own.entities, own.relations, *own.triples.T), entities, relations)
        new_entities = sorted_set(own.triples[:, ::2][rows[:, ::2] < 0])
        new_relations = sorted_set(own.triples[:, 1][rows[:, 1] < 0])
        return cls(HeldOut.of(rows), len(new_entities) + len(new_relations))

    def held_out(self, targets: np.ndarray, train: np.ndarray, part: str) -> HeldOut:
        aimed = HeldOut(_aimed(self.part.rows, targets), _aimed(self.part.unknown, targets))
        if not aimed:
            raise InputError(f"The {part} data has no fact of the target relations. Check --target-relation.")
        return aimed.beyond(train, f"{part} facts")

    def overlap(self, train: np.ndarray, part: str) -> dict[str, int]:
        rows = self.part.rows
        mirrored = among(rows[:, ::-2], train[:, ::2]) & (rows[:, 0] != rows[:, 2])
        return {
            f"{part}_also_in_train": int(among(rows, train).sum()),
            f"{part}_mirrored_in_train": int(mirrored.sum()),
            f"names_only_in_{part}": self.new_names,
        }


def _aimed(triples: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return triples[np.isin(triples[:, 1], targets)] if len(targets) else triples


def _carved(
    whole: KnowledgeGraph, holdout: Holdout, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, dict[str, HeldOut]]:
    """All facts between two entities leave training together, whatever their direction or relation."""
    triples = whole.triples
    if not holdout.valid:
        return triples, triples[:0], dict.fromkeys(("valid", "test"), HeldOut.of(triples[:0]))
    heads, kinds, tails = triples.T
    names = name_hashes(whole.entities)
    lots = holdout.lots(np.minimum(heads, tails), np.maximum(heads, tails), (names, names))
    drawn = holdout.drawn(lots, [triples[:, ::2], kinds], np.isin(kinds, targets) if len(targets) else None)
    held = {"valid": triples[drawn == VALID], "test": triples[drawn == TEST]}
    train = triples.compress(drawn == TRAIN, axis=0)
    return (
        train,
        triples[drawn != TRAIN],
        {part: HeldOut.of(_aimed(rows, targets)) for part, rows in held.items()},
    )


def _known(whole: KnowledgeGraph, others: list[np.ndarray]) -> np.ndarray:
    if not others:
        return whole.triples
    sizes = len(whole.entities), len(whole.relations), len(whole.entities)
    return distinct_rows(list(np.concatenate([whole.triples, *others]).T), sizes)
