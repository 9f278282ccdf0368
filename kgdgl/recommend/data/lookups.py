"""Files of pairs, exclusions and histories, looked up in a trained model's vocabularies."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from kgdgl.data.lookups import LISTS, Lookup, columns_of, read_names
from kgdgl.data.numbering import among, numbered
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.interactions import Interactions
from kgdgl.recommend.data.log_files import INTERACTIONS
from kgdgl.recommend.data.moment import Moment
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.options import InteractionOptions
from kgdgl.tables.column import Source
from kgdgl.tables.reading import Table, read_table
from kgdgl.tables.roles import Layout

logger = logging.getLogger("kgdgl")

NEWCOMER = "(new)"
_OWN_ITEMS = Layout(("item",), INTERACTIONS.optional, unnamed=("other",))
_TITLES = Layout(("title",))
_EXCLUSIONS = Layout(("item",), ("user",), unnamed=("second", *INTERACTIONS.unnamed))


def read_pairs(source: Source, users: Vocabulary, items: Vocabulary, options: ReadingOptions) -> Lookup:
    table = read_table(source, INTERACTIONS.choosing(columns_of(source, options), users))
    ids = np.stack([users.ids(table["user"].names()), items.meant(table["item"].names())], 1)
    return Lookup(ids, ("user", "item"), (table["user"], table["item"]), (users, items))


def read_exclusions(
    source: Any, users: Vocabulary, items: Vocabulary, options: ReadingOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Items to keep from everyone [n], and pairs of user and item [m, 2]. One of the two is empty."""
    if isinstance(source, LISTS):
        source = list(source)
        paired = any(isinstance(entry, list | tuple) for entry in source)
    else:
        paired = _holds_pairs(read_table(source, _EXCLUSIONS.choosing(options.columns, items)), items)
    if paired:
        return np.empty(0, np.int32), read_pairs(source, users, items, options).unambiguous()
    return read_names(source, items, "item", options).unambiguous()[:, 0], np.empty((0, 2), np.int32)


def read_history(
    source: Any, items: Vocabulary, options: InteractionOptions, moment: Moment | None = None
) -> tuple[Vocabulary, UserItems, np.ndarray]:
    """New users, their weighted likes of known items, and the pairs to leave out for them, [n, 2]."""
    log = _history(source, items, options).named_as(items)
    pairs = log.pairs_in(log.users, items)
    known = pairs[:, 1] >= 0
    if not known.all():
        logger.warning("%d rows of the history name an item that the model does not know.", (~known).sum())
    strengths = log.strengths(options) * known
    rows = np.argsort(-strengths)[: np.count_nonzero(strengths)]
    weights, met = strengths[rows] if log.weighted else None, pairs[known]
    if moment is None or not len(rows):
        likes = UserItems.of(pairs[rows], len(log.users), None if weights is None else np.log1p(weights))
    else:
        times = _history_times(log, options, moment)[rows]
        likes = moment.histories(Timeline.of(pairs[rows], times, weights, len(log.users), len(items)))
    return log.users, likes, met[~among(met, pairs[rows])] if options.repeats else met


def _history_times(log: Interactions, options: InteractionOptions, moment: Moment) -> np.ndarray:
    """Rows without times are all of the model's last moment. For repeats, they follow each other by then."""
    if "time" in log.details and options.split == "time":
        return log.details["time"].times()
    return moment.now - np.arange(len(log))[::-1] * (options.repeats * moment.ageing.span / len(log))


def _history(source: Any, items: Vocabulary, options: InteractionOptions) -> Interactions:
    """A log, or the items of one user who has no name."""
    if isinstance(source, Interactions):
        return source
    if not _lacks_users(source, items, options):
        return Interactions.read(source, columns=columns_of(source, options), strict=False)
    if _is_list(source):
        source = pa.table({"item": Vocabulary.of(source).names})
    table = read_table(source, _OWN_ITEMS.choosing(options.columns, items))
    table.pop("other", None)
    names, (ids,) = numbered(table.pop("item").names())
    return Interactions(Vocabulary.of([NEWCOMER]), names, np.stack([np.zeros_like(ids), ids], 1), dict(table))


def _is_list(source: Any) -> bool:
    flat = isinstance(source, LISTS) or getattr(source, "ndim", None) == 1
    return flat and not any(isinstance(entry, list | tuple | Mapping) for entry in source)


def _lacks_users(source: Any, items: Vocabulary, options: InteractionOptions) -> bool:
    if isinstance(source, LISTS) and not any(isinstance(entry, Mapping) for entry in source):
        return _is_list(source)
    try:
        return _is_list(source) or not _holds_pairs(
            read_table(source, _EXCLUSIONS.choosing(options.columns, items)), items
        )
    except InputError:  # it is a folder or has long rows, or else reading it as a log says what is wrong
        return False


def _holds_pairs(table: Table, items: Vocabulary) -> bool:
    if "user" in table:
        return True
    if table.named:
        header = [table["item"].name]
        return table.width > 1 and not (_EXCLUSIONS.is_header(header) or _TITLES.is_header(header))
    if "second" not in table:
        return False
    # Without a header, the second column is an item if it holds items, unless it is the first one's title.
    own, second = items.ids(table["item"].texts()), table["second"].texts()
    titled = items.meant(second)
    are_others = ((titled >= 0) & (titled != own)).sum() > ((titled >= 0) & (titled == own)).sum()
    return bool(
        (items.ids(second) >= 0).any() or are_others or (items.meant(table["item"].texts()) < 0).all()
    )
