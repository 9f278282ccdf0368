"""Files of pairs, exclusions and histories, looked up in a trained model's vocabularies."""

import logging
from typing import Any

import numpy as np

from kgdgl.data.lookups import LISTS, Lookup, columns_of, read_names
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.recommend.data.interactions import Interactions
from kgdgl.recommend.data.log_files import INTERACTIONS
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.options import InteractionOptions
from kgdgl.tables.column import Source
from kgdgl.tables.reading import Table, read_table
from kgdgl.tables.roles import Layout

logger = logging.getLogger("kgdgl")

_EXCLUSIONS = Layout(("item",), ("user",), unnamed=("second", *INTERACTIONS.unnamed))


def read_pairs(source: Source, users: Vocabulary, items: Vocabulary, options: ReadingOptions) -> Lookup:
    table = read_table(source, INTERACTIONS.choosing(columns_of(source, options), users))
    ids = np.stack([users.ids(table["user"].names()), items.ids(table["item"].names())], 1)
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
        return np.empty(0, np.int32), read_pairs(source, users, items, options).ids
    return read_names(source, items, "item", options).ids[:, 0], np.empty((0, 2), np.int32)


def read_history(
    source: Any, items: Vocabulary, options: InteractionOptions
) -> tuple[Vocabulary, UserItems, np.ndarray]:
    """New users, their weighted likes of known items, and every known item that they met, [n, 2]."""
    log = Interactions.of(source, columns_of(source, options))
    pairs = log.pairs_in(log.users, items)
    known = pairs[:, 1] >= 0
    if not known.all():
        logger.warning("%d rows of the history name an item that the model does not know.", (~known).sum())
    strengths = log.strengths(options) * known
    rows = np.argsort(-strengths)[: np.count_nonzero(strengths)]
    weights = np.log1p(strengths[rows]) if log.weighted else None
    return log.users, UserItems.of(pairs[rows], len(log.users), weights), pairs[known]


def _holds_pairs(table: Table, items: Vocabulary) -> bool:
    if "user" in table:
        return True
    if table.named:
        return table.width > 1 and not _EXCLUSIONS.is_header([table["item"].name])
    # Without a header, the second column is an item if it holds items, and else a title.
    return "second" in table and bool(
        (items.ids(table["second"].texts()) >= 0).any() or (items.ids(table["item"].texts()) < 0).all()
    )
