"""A model's facts with more triples, or with another graph. Either may name new entities."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from kgdgl.data.inheritance import described_like, titled_like
from kgdgl.data.numbering import among, numbered, typed
from kgdgl.data.splits import HeldOut
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.links.data import read_graph
from kgdgl.links.facts import LinkFacts
from kgdgl.links.graph import LinkGraph
from kgdgl.links.options import LinkOptions


def with_facts(facts: LinkFacts, source: Any, options: LinkOptions) -> LinkFacts:
    """Held-out facts that `source` has are held out no more."""
    names, triples = _read(source, facts, options)
    entities, (old, new) = _union(facts.entities, names)
    added, empty = _renumbered(triples, new), _empty_graph(facts, entities)
    train, known = (
        empty.joined(_renumbered(graph.triples.numpy(), old), added) for graph in (facts.train, facts.known)
    )
    parts = (_renumbered(rows, old) for rows in (facts.withheld, facts.valid.joined(), facts.test.joined()))
    withheld, *held_out = (rows[~among(rows, added)] for rows in parts)
    return LinkFacts(entities, _retyped(facts, entities), train, withheld, known, *map(HeldOut.of, held_out))


def with_graph(facts: LinkFacts, source: Any, options: LinkOptions) -> LinkFacts:
    entities, triples = _read(source, facts, options)
    graph = _empty_graph(facts, entities).joined(triples)
    nothing = HeldOut.of(triples[:0])
    return LinkFacts(entities, _retyped(facts, entities), graph, triples[:0], graph, nothing, nothing)


def _read(source: Any, facts: LinkFacts, options: LinkOptions) -> tuple[Vocabulary, np.ndarray]:
    """The source's own entities, and its triples with the model's relations."""
    names = facts.entities, facts.relations
    kg = described_like(read_graph(source, *names, options), *names)
    triples, kinds = kg.triples.copy(), facts.relations.ids(kg.relations.names)
    triples[:, 1] = kinds[triples[:, 1]]
    if (unknown := triples[:, 1] < 0).any():
        name = kg.relations.names_of(kg.triples[unknown.argmax(), 1]).item()
        raise InputError(
            f"{facts.relations.unknown(name, 'relation')} A model reads only the relations it was trained on."
        )
    return kg.entities, triples


def _union(first: Vocabulary, second: Vocabulary) -> tuple[Vocabulary, list[np.ndarray]]:
    """The names of both, with the types of `first` if it has any, and each one's ids among them."""
    if ((found := first.positions_of(second)) >= 0).all():
        return first, [np.arange(len(first)), found]
    names, ids = numbered(*(pa.chunked_array([part.names]) for part in (first, second)))
    if first.type_ids is not None and second.type_ids is not None:
        types, (ours, theirs) = numbered(
            *(pa.chunked_array([part.types], pa.string()) for part in (first, second))
        )
        type_ids = np.concatenate([ours[first.type_ids], theirs[second.type_ids]])
        names, joined = typed(names, types, np.concatenate(ids), type_ids)
        ids = np.split(joined, [len(first)])
    return titled_like(titled_like(names, first), second), ids


def _renumbered(triples: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """An unknown name stays -1."""
    renumbered, ends = triples.astype(np.int32), triples[:, ::2]
    known, found = ends >= 0, ids[ends]
    renumbered[:, ::2] = np.where(known, found, -1)
    return renumbered


def _retyped(facts: LinkFacts, entities: Vocabulary) -> Vocabulary:
    """The relations, with the types that they take numbered as those of `entities` are."""
    if facts.relations.signatures is None:
        return facts.relations
    ids = [entities.types.index(name) if name in entities.types else -1 for name in facts.entities.types]
    return dataclasses.replace(
        facts.relations, signatures=np.array([*ids, -1], np.int32)[facts.relations.signatures]
    )


def _empty_graph(facts: LinkFacts, entities: Vocabulary) -> LinkGraph:
    return LinkGraph(
        torch.empty(0, 3, dtype=torch.int32), len(entities), len(facts.relations), facts.train.device
    )
