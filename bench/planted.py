"""Graphs of any size with planted structure, so that learning can be checked where no data is at hand.

Entities fall into a ring of groups, and every relation leads its own way round the ring. None stays within
the head's group, so an entity is unlike its neighbours. Relation frequency cannot see the head's group; a
model can. In the skewed graph, relations, heads, and tails within their group follow power laws. In the even
graph nothing does, so there are no hubs to learn the groups from, and no head is ever a tail.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_GROUPS, _EVEN_GROUPS, _EVEN_RELATIONS = 64, 50, 20
_HEAD_POWER, _RELATION_POWER, _TAIL_POWER = 1.5, 4, 6
_CHUNK = 1 << 21
_SCHEMA = pa.schema(dict.fromkeys(("head", "relation", "tail"), pa.string()))
_FORMAT = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")


class Chances(NamedTuple):
    """By the generator's ids: each entity's name, each relation's shift, and each entity's group.

    heads, tails: numbers in the order of the entities' chances of being that end, within a group.
    """

    names: np.ndarray
    shifts: np.ndarray
    groups: np.ndarray
    heads: np.ndarray
    tails: np.ndarray


def write_planted(path: Path, entities: int, relations: int, triples: int, seed: int = 0) -> None:
    """Write about `triples` distinct tab-separated facts, in which every entity occurs."""
    random = np.random.default_rng(seed)
    shifts, names = _plan(random, entities, relations)
    with pyarrow.csv.CSVWriter(path, _SCHEMA, write_options=_FORMAT) as writer:
        for first in range(0, triples, _CHUNK):
            rows = np.arange(first, min(first + _CHUNK, triples))
            heads = np.where(rows < entities, rows, _skewed(random, entities, len(rows), _HEAD_POWER))
            kinds = _skewed(random, relations, len(rows), _RELATION_POWER)
            tails = (heads + shifts[kinds]) % _GROUPS + _GROUPS * _skewed(
                random, entities // _GROUPS, len(rows), _TAIL_POWER
            )
            writer.write_table(_table(names[heads], kinds, names[tails]))


def write_even(path: Path, entities: int, triples: int, seed: int = 0) -> None:
    """Write facts that lead from one half of the entities to the other."""
    random, half = np.random.default_rng(seed), entities // 2
    shifts, names = random.integers(1, _EVEN_GROUPS, size=_EVEN_RELATIONS), random.permutation(entities)
    heads, kinds = random.integers(half, size=triples), random.integers(_EVEN_RELATIONS, size=triples)
    places = random.integers(half // _EVEN_GROUPS, size=triples)
    tails = half + (heads + shifts[kinds]) % _EVEN_GROUPS + _EVEN_GROUPS * places
    pyarrow.csv.write_csv(_table(names[heads], kinds, names[tails]), path, _FORMAT)


def even_chances(entities: int, seed: int = 0) -> Chances:
    """What the generator knows of the even graph."""
    random, ids, half = np.random.default_rng(seed), np.arange(entities), entities // 2
    shifts, names = random.integers(1, _EVEN_GROUPS, size=_EVEN_RELATIONS), random.permutation(entities)
    return Chances(names, shifts, ids % half % _EVEN_GROUPS, 1.0 * (ids < half), 1.0 * (ids >= half))


def planted_chances(entities: int, relations: int, seed: int = 0) -> Chances:
    """What the generator knows of the skewed graph, in which chances fall as ids rise."""
    shifts, names = _plan(np.random.default_rng(seed), entities, relations)
    ids = np.arange(entities)
    return Chances(names, shifts, ids % _GROUPS, 1 / (1 + ids), 1 / (1 + ids))


def write_groups(path: Path, entities: int, relations: int, labels: int, seed: int = 0) -> None:
    """Write the groups of some entities of that graph, as their classes."""
    random = np.random.default_rng(seed)
    names, ids = _plan(random, entities, relations)[1], random.choice(entities, labels, replace=False)
    pyarrow.csv.write_csv(pa.table({"entity": _named("Q", names[ids]), "label": ids % _GROUPS}), path)


def _plan(random: np.random.Generator, entities: int, relations: int) -> tuple[np.ndarray, np.ndarray]:
    """How far each relation leads, and names that say nothing of an entity's group or degree."""
    return random.integers(1, _GROUPS, size=relations), random.permutation(entities)


def _skewed(random: np.random.Generator, limit: int, size: int, power: float) -> np.ndarray:
    return (limit * random.random(size) ** power).astype(np.int64)


def _table(heads: np.ndarray, kinds: np.ndarray, tails: np.ndarray) -> pa.Table:
    return pa.table([_named("Q", heads), _named("P", kinds), _named("Q", tails)], schema=_SCHEMA)


def _named(prefix: str, ids: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(ids).cast(pa.string()), "")
