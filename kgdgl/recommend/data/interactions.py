"""A log of what users did with items."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kgdgl.data import format_1
from kgdgl.data.lookups import renamed
from kgdgl.data.numbering import among, keys
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.feedback import CANCEL, event_weights, given_numbers, middle_rating
from kgdgl.recommend.data.format_1_strengths import format_1_strengths
from kgdgl.recommend.data.log_files import read_log
from kgdgl.recommend.data.log_names import guest_rows, log_ids, usual_titles
from kgdgl.recommend.options import InteractionOptions
from kgdgl.tables.column import Column, Source
from kgdgl.tables.roles import Columns
from kgdgl.tables.spelling import warn_of_twins

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("kgdgl")
_UNHEARD = logging.Logger("guests", logging.CRITICAL)  # the users' rows have had their say in the log


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """pairs: int32 [rows, 2], as user, item, in the order read. details: the other columns, by role.

    The details are parsed only when an option needs them. guests: the rows that name no user, which are in
    neither; they have the same items, and the user -1. The items have titles if the log gives them.
    """

    users: Vocabulary
    items: Vocabulary
    pairs: np.ndarray
    details: Mapping[str, Column]
    guests: "Interactions | None" = None

    @classmethod
    def read(cls, source: Source, *, columns: Columns = (), strict: bool = True) -> Self:
        """From delimited text, a spreadsheet, Parquet, or a folder of such files.

        columns: such as {"user": "customer"}. strict: those columns must be there.
        """
        table = read_log(source, columns, strict)
        items, item_ids = log_ids(table.pop("item").names())
        if "title" in table:
            items = items.titled(usual_titles(table.pop("title"), item_ids, len(items)))
        guests = guest_rows(table["user"])
        if guests.all():
            raise InputError(
                f"{table.origin}: no row names a user in the column {table['user'].name}. "
                "Choose another with --columns user=NAME."
            )
        details = {role: column.where_true(~guests) for role, column in table.items()}
        users, user_ids = log_ids(details.pop("user").names())
        warn_of_twins(users.names, items.names)
        if not guests.any():
            return cls(users, items, np.stack([user_ids, item_ids], 1), details)
        logger.info(
            "%s: %s of %s rows name no user. They are guests, and count toward popularity alone.",
            *(table.origin, f"{guests.sum():,}", f"{len(guests):,}"),
        )
        theirs = {role: table[role].where_true(guests) for role in details}
        pairs = np.stack([np.full(guests.sum(), -1, np.int32), item_ids[guests]], 1)
        log = cls(users, items, np.stack([user_ids, item_ids[~guests]], 1), details)
        return replace(log, guests=cls(Vocabulary.of([]), items, pairs, theirs))

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame", *, columns: Columns = ()) -> Self:
        return cls.read(frame, columns=columns)

    @classmethod
    def of(cls, source: Any, columns: Columns, strict: bool = False) -> "Interactions":
        return (
            source if isinstance(source, Interactions) else cls.read(source, columns=columns, strict=strict)
        )

    def __len__(self) -> int:
        return len(self.pairs)

    def __repr__(self) -> str:
        return f"Interactions({len(self.users):,} users, {len(self.items):,} items, {len(self):,} rows)"

    @property
    def weighted(self) -> bool:
        return "weight" in self.details or "event" in self.details

    def pairs_in(self, users: Vocabulary, items: Vocabulary) -> np.ndarray:
        """The rows in other vocabularies, with -1 for a name that they lack."""
        user_ids, item_ids = users.ids(self.users.names), items.ids(self.items.names)
        return np.stack([user_ids[self.pairs[:, 0]], item_ids[self.pairs[:, 1]]], 1)

    def named_as(self, known: Vocabulary) -> Self:
        """The users' rows, with each title of one of the `known` items replaced by its name."""
        if known.titles is None or (known.ids(self.items.names) >= 0).all():
            return self
        items, ids = renamed(self.items, known, "item")
        return replace(
            self, items=items, pairs=np.stack([self.pairs[:, 0], ids[self.pairs[:, 1]]], 1), guests=None
        )

    def min_rating(self, options: InteractionOptions) -> float | None:
        """The lowest rating that is a like; None without ratings."""
        if "rating" not in self.details or format_1.IN_FORCE.get():
            return None
        return middle_rating(self.details["rating"]) if options.min_rating is None else options.min_rating

    def require_columns(self, options: InteractionOptions) -> None:
        """Raise if an option speaks of a column that is not there."""
        needs = {
            "rating": options.min_rating is not None and "--min-rating",
            "event": options.event_weights and "--event-weights",
            "time": options.split == "time" and "--split time",
        }
        for role, flag in needs.items():
            if flag and role not in self.details:
                raise InputError(
                    f"{flag} needs a {role} column in the interactions. Name it with --columns {role}=NAME."
                )

    def strengths(self, options: InteractionOptions) -> np.ndarray:
        """float32 [rows]: each row's weight; 0 where it is no like, or a later row cancels it."""
        if format_1.IN_FORCE.get():
            return format_1_strengths(self.details, len(self), options)
        strengths, cancels = np.ones(len(self), np.float32), np.zeros(len(self), bool)
        for weights in self._verdicts(options):
            strengths *= weights.clip(0, 1e15)
            cancels |= weights < 0
        if cancels.any():
            strengths[self._cancelled(strengths > 0, cancels)] = 0
        return strengths

    def guest_likes(
        self, items: Vocabulary, options: InteractionOptions, timed: bool = True
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """For each guest's row that is a like of one of `items`: the item, and its time if there are times.

        Nothing says whose purchase a guest returns, so a return cancels none.
        """
        if (guests := self.guests) is None:
            return np.empty(0, np.int32), np.empty(0) if "time" in self.details else None
        ids = items.ids(self.items.names)[guests.pairs[:, 1]]
        liked = ids >= 0
        for weights in guests._verdicts(replace(options, min_rating=self.min_rating(options)), _UNHEARD):
            liked &= weights > 0
        return ids[liked], guests.details["time"].times()[liked] if timed and "time" in self.details else None

    def _verdicts(self, options: InteractionOptions, logger: logging.Logger = logger) -> Iterator[np.ndarray]:
        """For each column that has a say, a weight for each row; a negative one cancels."""
        details = self.details
        if "event" in details:
            yield event_weights(details["event"], options.event_weights, "weight" in details, logger)
        if "weight" in details:
            yield details["weight"].numbers()
        if "quantity" in details:  # a log of events may give its views a quantity of 0
            signs = np.sign(np.nan_to_num(given_numbers(details["quantity"], "quantity"), nan=1))
            yield np.where(signs == 0, "event" in details, signs)
        if "dislike" in details:
            yield np.where(given_numbers(details["dislike"], "dislike") > 0, CANCEL, 1)
        if (lowest := self.min_rating(options)) is not None:
            low = given_numbers(details["rating"], "rating") < lowest
            say = logger.warning if options.min_rating is None and low.any() else logger.info
            say("%s ratings below %g are not likes. Change that with --min-rating.", f"{low.sum():,}", lowest)
            yield np.where(low, CANCEL, 1)
        if "label" in details:
            labels = details["label"].numbers()
            problem = "{value} is not 0 or 1. If it is no label, give --columns label=none."
            details["label"].refuse(~np.isin(labels, (-1, 0, 1)), problem)
            # Not to click is no opinion; not to like is one.
            yield np.where(labels == 0, CANCEL * ("like" in details["label"].name.lower()), labels)

    def _cancelled(self, likes: np.ndarray, cancels: np.ndarray) -> np.ndarray:
        """The rows that a dislike of their pair follows: in time, or else in the order read."""
        rows = np.flatnonzero(cancels)
        rows = rows[among(self.pairs[rows], self.pairs[likes])]
        if not len(rows):
            return rows
        pairs = keys(list(self.pairs.T), (len(self.users), len(self.items)))
        rows = np.flatnonzero(np.isin(pairs, pairs[rows]))
        times = self.details["time"].times()[rows] if "time" in self.details else rows
        rows = rows[np.lexsort((times, pairs[rows]))]
        rows = rows[~self._are_partial_returns(rows, pairs[rows])][::-1]
        # Going back in time, the place of the last dislike met.
        last = np.maximum.accumulate(np.where(cancels[rows], np.arange(len(rows)), -1))
        ordered = pairs[rows]
        return rows[(last >= 0) & (ordered[last] == ordered)]

    def _are_partial_returns(self, rows: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Whether each row returns fewer than the user has. rows: by pair, then in time."""
        if "quantity" not in self.details:
            return np.zeros(len(rows), bool)
        quantities = np.nan_to_num(given_numbers(self.details["quantity"], "quantity")[rows])
        totals = np.cumsum(quantities)
        kept = totals - (totals - quantities)[np.searchsorted(pairs, pairs)]
        return (quantities < 0) & (kept > 1e-6)
