"""The distinct likes in a log of interactions, and their split."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kgdgl.data.numbering import distinct_rows, keys, name_hashes
from kgdgl.data.splits import TEST, TRAIN, VALID, HeldOut, Holdout
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.interactions import Interactions
from kgdgl.recommend.options import InteractionOptions


@dataclass(frozen=True)
class Likes:
    """pairs: the distinct likes, sorted. known: those, and the pairs that are no likes.

    For each row of the log that is a like: its position in `pairs`, its strength and its time, where
    the split or the weights need them.
    """

    users: Vocabulary
    pairs: np.ndarray
    known: np.ndarray
    positions: np.ndarray
    strengths: np.ndarray | None
    times: np.ndarray | None
    summary: dict[str, int]

    @classmethod
    def of(cls, log: Interactions, items: Vocabulary, options: InteractionOptions) -> Self:
        """Rows about items outside the catalogue are dropped, and so are users who have no others."""
        log.require_columns(options)
        users, rows, kept = _within(log, items)
        strengths, sizes = log.strengths(options)[kept], (len(users), len(items))
        liked = strengths > 0
        if not liked.any():
            raise InputError(
                "No interaction counts as a like. Check the labels, --min-rating and --event-weights."
            )
        columns = [rows[:, 0][liked], rows[:, 1][liked]]
        pairs = distinct_rows(columns, sizes)
        known = pairs if liked.all() else distinct_rows(list(rows.T), sizes)
        times = log.details["time"].times()[kept][liked] if options.split == "time" else None
        if times is not None and times.min() == times.max():
            raise InputError(
                "--split time needs different times, but every like has the same. Split at random."
            )
        positions = (
            _positions(keys(columns, sizes)) if log.weighted or times is not None else np.empty(0, int)
        )
        summary = {
            "users": len(users),
            "items": len(items),
            "interactions": len(pairs),
            "duplicate_interactions": len(columns[0]) - len(pairs),
            "not_likes": len(rows) - len(columns[0]),
            "unlinked_interactions_dropped": len(log) - len(rows),
        }
        return cls(users, pairs, known, positions, strengths[liked] if log.weighted else None, times, summary)

    def carved(
        self, holdout: Holdout, items: Vocabulary
    ) -> tuple[np.ndarray, np.ndarray | None, dict[str, HeldOut]]:
        """The training likes, their weights, and the held-out parts.

        At random, every user keeps a like in training. Items need not: leaving rare items out of the
        test would flatter the figures.
        """
        if self.times is None:
            lots = holdout.lots(
                self.pairs[:, 0], self.pairs[:, 1], (name_hashes(self.users), name_hashes(items))
            )
            drawn, in_time = holdout.drawn(lots, [self.pairs[:, 0]]), True
        else:
            first = np.full(len(self.pairs), np.inf)
            np.minimum.at(first, self.positions, self.times)
            drawn = holdout.latest(first)
            in_time = self.times < first[drawn != TRAIN].min(initial=np.inf)
        held = {
            "valid": HeldOut.of(self.pairs[drawn == VALID]),
            "test": HeldOut.of(self.pairs[drawn == TEST]),
        }
        return self.pairs.compress(drawn == TRAIN, axis=0), self.weights(drawn == TRAIN, in_time), held

    def weights(self, trained: Any = slice(None), in_time: Any = True) -> np.ndarray | None:
        """A like weighs as its strongest row, damped, because play counts span five orders of magnitude."""
        if self.strengths is None:
            return None
        strongest = np.zeros(len(self.pairs), np.float32)
        np.maximum.at(strongest, self.positions, self.strengths * in_time)
        weights = np.log1p(strongest[trained])
        return weights / weights.mean()


def given_likes(
    source: Any, users: Vocabulary, items: Vocabulary, options: InteractionOptions
) -> tuple[HeldOut, np.ndarray, int]:
    """A validation or test source's distinct likes, all its known pairs, and its number of new names."""
    log = Interactions.of(source, options.columns)
    rows = log.pairs_in(users, items)
    liked = log.strengths(options) > 0
    if options.linked_only:
        liked &= rows[:, 1] >= 0
    if not liked.any():
        raise InputError("The held-out interactions have no like. Check their labels, ratings and item ids.")
    _, first = np.unique(keys(list(log.pairs[liked].T), (len(log.users), len(log.items))), return_index=True)
    new_names = (users.ids(log.users.names) < 0).sum() + (items.ids(log.items.names) < 0).sum()
    return HeldOut.of(rows[liked][first]), HeldOut.of(rows).rows, int(new_names)


def _within(log: Interactions, items: Vocabulary) -> tuple[Vocabulary, np.ndarray, np.ndarray | slice]:
    """The users and the rows that concern the catalogue, and which of the log's rows those are."""
    rows = log.pairs_in(log.users, items)
    kept = rows[:, 1] >= 0
    if kept.all():
        return log.users, rows, slice(None)
    rows = rows[kept]
    active = np.bincount(rows[:, 0], minlength=len(log.users)) > 0
    rows[:, 0] = (np.cumsum(active) - 1)[rows[:, 0]]
    return Vocabulary(log.users.names.filter(active)), rows, kept


def _positions(packed: np.ndarray) -> np.ndarray:
    """The rank of each key among the distinct keys."""
    order = np.argsort(packed)
    positions = np.empty(len(packed), np.int32)
    positions[order] = np.cumsum(np.diff(packed[order], prepend=packed[order[0]]) != 0, dtype=np.int32)
    return positions
