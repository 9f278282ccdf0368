"""The distinct likes in a log of interactions, and their split."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from kgdgl.data import format_1
from kgdgl.data.numbering import among, distinct_rows, keys, name_hashes
from kgdgl.data.splits import TEST, TRAIN, VALID, HeldOut, Holdout
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.interactions import Interactions
from kgdgl.recommend.data.timeline import Timeline, like_weights
from kgdgl.recommend.options import InteractionOptions

logger = logging.getLogger("kgdgl")

_MAX_TIED = 1 / 3


class Carved(NamedTuple):
    """The training likes and their weights, and the held-out parts, which in time start at the `cuts`."""

    train: np.ndarray
    weights: np.ndarray | None
    valid: HeldOut
    test: HeldOut
    cuts: tuple[float, float] = np.inf, np.inf


@dataclass(frozen=True)
class Likes:
    """pairs: the distinct likes, sorted. known: the pairs to leave out of answers.

    For each row of the log that is a like: its position in `pairs`, its strength and its time, where
    the split or the weights need them. guests: the items that they liked, and when.
    """

    users: Vocabulary
    items: Vocabulary
    pairs: np.ndarray
    known: np.ndarray
    positions: np.ndarray
    strengths: np.ndarray | None
    times: np.ndarray | None
    guests: tuple[np.ndarray, np.ndarray]
    is_timed: bool
    repeats: bool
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
        times, guests = _times(log, np.arange(len(log))[kept][liked], items, options)
        is_timed, random = times is not None, np.random.default_rng(options.split_seed)
        if options.repeats and not is_timed:  # they are taken to have come in a random order
            times, guests = random.random(len(columns[0])), (guests[0], random.random(len(guests[0])))
        needed = log.weighted or times is not None
        summary = {
            "users": len(users),
            "items": len(items),
            "interactions": len(pairs),
            "duplicate_interactions": len(columns[0]) - len(pairs),
            "not_likes": len(rows) - len(columns[0]),
            "unlinked_interactions_dropped": len(log) - len(rows),
        }
        if options.repeats and not summary["duplicate_interactions"]:
            logger.warning("No user likes an item twice, so --repeats has nothing to learn from.")
        return cls(
            users,
            items,
            pairs,
            known[~among(known, pairs)] if options.repeats else known,
            _positions(keys(columns, sizes)) if needed else np.empty(0, int),
            strengths[liked] if log.weighted else None,
            times,
            guests,
            is_timed,
            options.repeats,
            summary,
        )

    @cached_property
    def timeline(self) -> Timeline | None:
        if self.times is None:
            return None
        events = self.positions, self.times, self.strengths
        return Timeline(len(self.users), len(self.items), self.pairs, *events, self.guests)

    def carved(self, holdout: Holdout, learnt_until: float = -np.inf) -> Carved:
        """At random, every user keeps a like in training.

        Items need not: leaving rare items out of the test would flatter the figures. In time, what an
        earlier model has learnt does not validate, and does not test if there is anything later.
        """
        if self.timeline:
            return self._latest(self.timeline, holdout, learnt_until)
        lots = holdout.lots(
            self.pairs[:, 0], self.pairs[:, 1], (name_hashes(self.users), name_hashes(self.items))
        )
        drawn = holdout.drawn(lots, [self.pairs[:, 0]])
        valid, test = (HeldOut.of(self.pairs[drawn == part]) for part in (VALID, TEST))
        return Carved(self.pairs.compress(drawn == TRAIN, axis=0), self.weights(drawn == TRAIN), valid, test)

    def weights(self, trained: Any = slice(None), in_time: Any = True) -> np.ndarray | None:
        """With a mean of 1."""
        if self.strengths is None:
            return None
        weights = like_weights(self.positions, self.strengths * in_time, len(self.pairs))[trained]
        return weights / weights.mean()

    def _latest(self, timeline: Timeline, holdout: Holdout, learnt_until: float) -> Carved:
        """A pair belongs to the part in which it was first liked; with repeats, to each in which it was."""
        places, times = timeline.occasions if self.repeats else (np.arange(len(self.pairs)), timeline.first)
        drawn, learnt = holdout.latest(times), times <= learnt_until
        if learnt[drawn == VALID].any():
            drawn[(drawn == VALID) | (learnt & ~learnt.all())] = TRAIN
        cuts = (
            float(times[drawn != TRAIN].min(initial=np.inf)),
            float(times[drawn == TEST].min(initial=np.inf)),
        )
        valid, test = (HeldOut.of(self.pairs[np.unique(places[drawn == part])]) for part in (VALID, TEST))
        trained = timeline.first < cuts[0]
        return Carved(self.pairs[trained], self.weights(trained, timeline.times < cuts[0]), valid, test, cuts)


def given_likes(
    log: Interactions, users: Vocabulary, items: Vocabulary, options: InteractionOptions
) -> tuple[HeldOut, np.ndarray, int]:
    """A validation or test source's distinct likes, all its known pairs, and its number of new names."""
    rows = log.pairs_in(users, items)
    liked = log.strengths(options) > 0
    if options.linked_only:
        liked &= rows[:, 1] >= 0
    if not liked.any():
        raise InputError("The held-out interactions have no like. Check their labels, ratings and item ids.")
    _, first = np.unique(keys(list(log.pairs[liked].T), (len(log.users), len(log.items))), return_index=True)
    new_names = (users.ids(log.users.names) < 0).sum() + (items.ids(log.items.names) < 0).sum()
    return HeldOut.of(rows[liked][first]), HeldOut.of(rows).rows, int(new_names)


def comes_after(held: Interactions, log: Interactions) -> bool:
    """False if the times show that most `held` rows are from before their user's last in the `log`."""
    try:
        times, held_times = log.details["time"].times(), held.details["time"].times()
    except (KeyError, InputError):
        return True
    last = np.full(len(log.users) + 1, -np.inf)  # the last place is for the users that the log lacks
    np.maximum.at(last, log.pairs[:, 0], times)
    if (held_times >= last[held.pairs_in(log.users, log.items)[:, 0]]).mean() > 0.5:
        return True
    logger.info("The held-out likes are not the latest ones, so the times are left unused.")
    return False


def _times(
    log: Interactions, likes: np.ndarray, items: Vocabulary, options: InteractionOptions
) -> tuple[np.ndarray | None, tuple[np.ndarray, np.ndarray]]:
    """The times of the rows `likes`, if they are to be used, and the guests' items and times."""
    unasked = options.split is None and format_1.IN_FORCE.get()
    if options.wants_times and "time" in log.details and not unasked:
        try:
            times, (theirs, their_times) = log.details["time"].times()[likes], log.guest_likes(items, options)
            _check_spread(times, options)
            assert their_times is not None
            return times, (theirs, their_times)
        except InputError as error:
            if options.split == "time":
                raise
            logger.warning("%s The times are left unused, and the split is random.", error)
    return None, (log.guest_likes(items, options, timed=False)[0], np.empty(0))


def _check_spread(times: np.ndarray, options: InteractionOptions) -> None:
    if options.split == "time" and times.min() == times.max():
        raise InputError("--split time needs different times, but every like has the same. Split at random.")
    if options.split is None and np.unique(times, return_counts=True)[1].max() > _MAX_TIED * len(times):
        raise InputError("Over a third of the likes have one and the same time.")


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
