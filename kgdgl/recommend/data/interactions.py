"""A log of what users did with items."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kgdgl.data import format_1
from kgdgl.data.numbering import among, keys, numbered
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.feedback import CANCEL, event_weights, given_numbers, middle_rating
from kgdgl.recommend.data.format_1_strengths import format_1_strengths
from kgdgl.recommend.options import InteractionOptions
from kgdgl.tables.column import Column, Source
from kgdgl.tables.folders import data_files, folder_of, listed, split_files, stem, suffix
from kgdgl.tables.reading import Table, read_table
from kgdgl.tables.roles import Columns, Layout
from kgdgl.tables.spelling import warn_of_twins

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("kgdgl")

INTERACTIONS = Layout(
    ("user", "item"),
    ("rating", "label", "weight", "event", "quantity", "dislike", "time"),
    ("rating", "time"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """pairs: int32 [rows, 2], as user, item, in the order read. details: the other columns, by role.

    The details are parsed only when an option needs them.
    """

    users: Vocabulary
    items: Vocabulary
    pairs: np.ndarray
    details: Mapping[str, Column]

    @classmethod
    def read(cls, source: Source, *, columns: Columns = (), strict: bool = True) -> Self:
        """From delimited text, a spreadsheet, Parquet, or a folder of such files.

        columns: such as {"user": "customer"}. strict: those columns must be there.
        """
        layout, folder = INTERACTIONS.choosing(columns), folder_of(source)
        table = _joined(folder, layout) if folder else _read(source, layout, strict)
        users, (user_ids,) = numbered(table.pop("user").names())
        items, (item_ids,) = numbered(table.pop("item").names())
        if not len(user_ids):
            raise InputError(f"{table.origin} has no rows. Check the export that wrote it.")
        warn_of_twins(users.names, items.names)
        return cls(users, items, np.stack([user_ids, item_ids], 1), dict(table))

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

    def _verdicts(self, options: InteractionOptions) -> Iterator[np.ndarray]:
        """For each column that has a say, a weight for each row; a negative one cancels."""
        details = self.details
        if "event" in details:
            yield event_weights(details["event"], options.event_weights, "weight" in details)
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
        rows = rows[np.lexsort((times, pairs[rows]))][::-1]
        # Going back in time, the place of the last dislike met.
        last = np.maximum.accumulate(np.where(cancels[rows], np.arange(len(rows)), -1))
        ordered = pairs[rows]
        return rows[(last >= 0) & (ordered[last] == ordered)]


def interaction_files(folder: Path) -> list[Path]:
    """A folder's files, but for a graph, links or a catalogue that lie beside the interactions."""
    beside = (
        r"(kg|kg_final|triples|graph|links?|item_index2entity_id|items|catalog(ue)?|names|types|features)"
    )
    files = data_files(folder, (".inter",))
    return [
        path
        for path in files
        if not re.fullmatch(beside, stem(path)) and suffix(path) not in (".kg", ".link")
    ]


def _read(source: Source, layout: Layout, strict: bool) -> Table:
    """Without a header, a third column is a label if it holds only -1, 0 and 1, or events if words."""
    table = read_table(source, layout, strict=strict)
    table["user"].refuse_summaries()
    if not table.named and not layout.positions and "rating" in table:
        numbers = table["rating"].numbers_or_nan()
        if np.isin(numbers, (-1, 0, 1)).all():
            table["label"] = table.pop("rating")
        elif np.isnan(numbers).all():
            dated = re.match(r"\d", table["rating"].texts()[0].as_py())
            table["time" if dated else "event"] = table.pop("rating")
        elif "time" not in table and np.nanmin(numbers) > 1e8:
            table["time"] = table.pop("rating")
    return table


def _joined(folder: Path, layout: Layout) -> Table:
    files = interaction_files(folder)
    files = [split["train"]] if (split := split_files(files)) else files
    tables = [_read(path, layout, strict=False) for path in files if path.stat().st_size]
    tables = [table for table in tables if table.rows]
    if not tables:
        raise InputError(f"{folder} has no interactions: {listed(files)}. Give their file or folder.")
    for table in tables:
        if table.keys() != tables[0].keys() or table.named != tables[0].named:
            seen = (
                f"{each.origin} has {', '.join(column.name for column in each.values())}"
                for each in (tables[0], table)
            )
            raise InputError(f"The files of a folder must have the same columns, but {' and '.join(seen)}.")
    logger.info("%s: reading %s.", folder, listed(files))
    joined = Table({role: Column.joined([table[role] for table in tables]) for role in tables[0]})
    joined.origin = str(folder)
    return joined
