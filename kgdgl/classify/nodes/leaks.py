"""Facts that only restate the labels. A model would copy them, and be lost on an entity without a label."""

import dataclasses
import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.classify.classes import plain
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.vocabulary import Vocabulary

logger = logging.getLogger("kgdgl")

_AGREEMENT = 0.9  # not 1, since some labels will have been corrected
_EVIDENCE = 5  # nothing is concluded unless chance would have given this many exceptions


def without_label_facts(
    kg: KnowledgeGraph, classes: Vocabulary, rows: np.ndarray, relations: tuple[str, ...]
) -> KnowledgeGraph:
    """rows: [n, 2], the entity and class of every label. relations: those that the user names, or "none"."""
    if relations == ("none",):
        return kg
    labels, kinds = np.full(len(kg.entities), -1, np.int32), kg.triples[:, 1]
    labels[rows[:, 0]] = rows[:, 1]
    leaks = np.isin(kinds, kg.relations.require(relations, "relation"))
    for facts in kg.triples, kg.triples[:, ::-1]:
        leaks |= _naming_classes(kg, facts, labels, classes)
    for facts in kg.triples, kg.triples[:, ::-1]:
        leaks |= np.isin(kinds, _recoding_classes(kg, facts, labels, ~leaks))
    if not leaks.any():
        return kg
    logger.warning(
        "%d facts of %s state the labels, so they are left out. --label-relation none keeps them.",
        *(leaks.sum(), ", ".join(kg.relations.names_of(np.unique(kinds[leaks])))),
    )
    return dataclasses.replace(kg, triples=kg.triples[~leaks])


def _naming_classes(
    kg: KnowledgeGraph, facts: np.ndarray, labels: np.ndarray, classes: Vocabulary
) -> np.ndarray:
    """Which facts have a class's name as their tail, in a relation where that is the class of the head."""
    heads, kinds, tails = facts[labels[facts[:, 0]] >= 0].T
    near, named = np.unique(tails), np.full(len(labels), -1, np.int32)
    named[near] = Vocabulary(_bare(classes.names)).ids(_bare(kg.entities.names.take(near)))
    shares, naming = np.bincount(labels[labels >= 0]) / (labels >= 0).sum(), named[tails] >= 0

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(kinds, weights, len(kg.relations))

    # Where ids are numbers, the labelled entity 1 stands for the class 1 only in a relation kept for that.
    naming &= (labels[tails] < 0) | (total(naming) > total(~naming))[kinds]
    misses, by_chance = (
        total(naming & (named[tails] != labels[heads])),
        total(naming * (1 - shares[named[tails]])),
    )
    telling = (by_chance >= min(_EVIDENCE, (labels >= 0).sum() / 4)) & (
        misses <= (1 - _AGREEMENT) * by_chance
    )
    return telling[facts[:, 1]] & (named[facts[:, 2]] >= 0)


def _bare(names: pa.Array) -> pa.Array:
    """Without an IRI's namespace, a prefix or a language, and with truth values as digits."""
    names = plain(pc.replace_substring_regex(names, r"^.*[/#:]|@[-\w]+$", ""))
    for words, digit in ("^(true|yes)$", "1"), ("^(false|no)$", "0"):
        names = pc.replace_substring_regex(names, words, digit)
    return names


def _recoding_classes(
    kg: KnowledgeGraph, facts: np.ndarray, labels: np.ndarray, kept: np.ndarray
) -> list[int]:
    """The relations whose tails are the classes under other names, and which unlabelled entities lack."""
    heads, kinds, tails = facts[kept & (labels[facts[:, 0]] >= 0)].T
    sizes, counts, found = np.bincount(labels[labels >= 0]), np.bincount(kinds, minlength=1), []
    # One class may go without a fact, as "no" often does.
    for kind in np.flatnonzero(counts >= max(_EVIDENCE, _AGREEMENT * (sizes.sum() - sizes.max()))):
        own = kinds == kind
        if not _is_recoding(tails[own], labels[heads[own]], sizes) or _unlabelled(facts, labels, kind):
            continue
        others = np.where(np.arange(len(counts)) == kind, 0, counts)
        peers = _unlabelled(facts, labels, others.argmax()) if others.any() else 0
        if peers * counts[kind] / sizes.sum() >= _EVIDENCE:
            found.append(int(kind))
        else:  # with no unlabelled entities to compare, a perfect clue looks the same
            logger.warning(
                "The relation %s alone decides every label. If it only restates them, give "
                "--label-relation to leave it out.",
                kg.relations.names[kind].as_py(),
            )
    return found


def _is_recoding(tails: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> bool:
    classes, tail_of = np.unique(labels), np.empty(len(sizes), tails.dtype)
    tail_of[labels] = tails
    one_to_one = (tail_of[labels] == tails).all() and len(np.unique(tail_of[classes])) == len(classes)
    return bool(
        one_to_one and len(classes) >= len(sizes) - 1 and len(labels) >= _AGREEMENT * sizes[classes].sum()
    )


def _unlabelled(facts: np.ndarray, labels: np.ndarray, kind: np.integer) -> int:
    """How many heads of a relation have no label."""
    return int((labels[np.unique(facts[facts[:, 1] == kind, 0])] < 0).sum())
