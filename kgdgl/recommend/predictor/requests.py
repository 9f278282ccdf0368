"""From what a user asks of `recommend` to ids: for whom, among which items, and without which."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.tables.spelling import spelling

log = logging.getLogger("kgdgl")


@dataclass(frozen=True, eq=False)
class Audience:
    """The users to answer, in order: their names, and their rows of `likes` and `skipped`, -1 if unknown.

    marked: if the answers say which items are known, those that are so besides the likes.
    """

    names: np.ndarray
    rows: np.ndarray
    likes: UserItems
    skipped: UserItems | None
    users: Vocabulary
    marked: UserItems | None = None

    def including_known(self) -> "Audience":
        return dataclasses.replace(self, skipped=None, marked=self.skipped)

    def knows(self, rows: Tensor, items: Tensor) -> Tensor:
        """Whether each of the users `rows` [n] has liked or met each of their `items` [n, k]."""
        assert self.marked is not None
        liked, met = (part.contains(rows.clamp(min=0), items) for part in (self.likes, self.marked))
        return (liked | met) & (rows[:, None] >= 0)

    def without(self, pairs: np.ndarray) -> "Audience":
        """The same, leaving out these (row, item) pairs too."""
        both = pairs if self.skipped is None else np.concatenate([self.skipped.pairs(), pairs])
        return dataclasses.replace(self, skipped=UserItems.of(both, len(self.likes.lengths)))

    def under(self, rule: str) -> "Audience":
        """The same, without its unknown users if the rule is to skip them."""
        known = self.rows >= 0
        if rule != "skip" or known.all():
            return self
        log.warning("Skipped %d unknown users.", (~known).sum())
        return dataclasses.replace(self, names=self.names[known], rows=self.rows[known])


def trained_users(users: Any, rule: str, record: Record, options: RecommenderOptions) -> Audience:
    """users: one name, a list of names, a path or frame of them, or None for all."""
    if users is None:
        rows = np.arange(len(record.users))
        return Audience(record.users.names_of(rows), rows, record.histories, record.known, record.users)
    if isinstance(users, PurePath) or hasattr(users, "columns"):
        from kgdgl.data.lookups import read_names

        lookup = read_names(users, record.users, "user", options)
        names, rows = lookup.frame()["user"].to_numpy(), lookup.under(rule)[:, 0]
    else:
        given = [users] if np.isscalar(users) else list(users)
        rows = record.users.require(given, "user") if rule == "error" else record.users.ids(given)
        names = np.where(
            rows >= 0, record.users.names_of(rows.clip(0)), np.array(list(map(str, given)), object)
        )
    return Audience(names, rows.astype(np.int64), record.histories, record.known, record.users)


def new_users(history: Any, rule: str, record: Record, options: RecommenderOptions) -> Audience:
    """The users of a table of interactions. One who likes no known item is unknown."""
    from kgdgl.recommend.data.lookups import read_history

    if options.architecture == "paper":
        raise InputError(
            "The paper architecture learns a vector for each user, so it cannot serve new ones. "
            "Train with the default architecture."
        )
    users, likes, met = read_history(history, record.items, options, record.moment)
    trained = record.users.positions_of(users)
    earlier = record.known.rows(torch.from_numpy(trained[trained >= 0])).pairs()
    earlier[:, 0] = np.flatnonzero(trained >= 0)[earlier[:, 0]]
    met = np.concatenate([met, earlier])
    rows = np.arange(len(users))
    empty = (likes.lengths == 0).numpy()
    if rule == "error" and empty.any():
        raise InputError(
            f"The history of {users.names[int(empty.argmax())].as_py()!r} has no like of an item that "
            "the model knows. Check the item ids, or set unknown to skip or popular."
        )
    return Audience(
        users.names_of(rows), np.where(empty, -1, rows), likes, UserItems.of(met, len(users)), users
    )


def one_user(user: Any, history: Any, record: Record, options: RecommenderOptions) -> tuple[UserItems, int]:
    """Some users' likes, and the row of a trained `user`, or of the one meant in a `history`."""
    if history is None:
        if user is None:
            raise InputError("Give a user, or a history.")
        return record.histories, record.users.id(user, "user")
    audience = new_users(history, "error" if user is None else "skip", record, options)
    if user is None and len(audience.rows) > 1:
        raise InputError(f"The history has {len(audience.rows):,} users. Say which is meant, with --user.")
    row = 0 if user is None else audience.users.id(user, "user of the history")
    if audience.rows[row] < 0:
        raise InputError(f"The history of {user!r} has no like of an item that the model knows.")
    return audience.likes, row


def allowed_items(
    candidates: Any, type: str | None, where: Any, record: Record, options: RecommenderOptions
) -> np.ndarray:
    """The sorted items in stock that are `candidates`, stand for an entity of `type`, and fit `where`."""
    items = np.arange(len(record.items)) if record.stock is None else record.stock.numpy()
    if candidates is not None:
        items = np.intersect1d(items, _candidates(candidates, record.items, options))
    if type is not None:
        items = items[np.isin(record.item_entities.numpy()[items], record.entities.of_type(type))]
    if where is not None:
        from kgdgl.recommend.data.catalogue.filters import matching

        items = items[matching(where, record)[items]]
    return _some(items.astype(np.int32))


def is_entity(name: Any, record: Record) -> bool:
    """Whether a name is meant as an entity's. Names come before titles, and items before entities.

    The title "emma" still means the book, and not the word.
    """
    if isinstance(name, tuple):
        return True
    names, entities = [spelling(name)], record.entities
    if record.items.has_any(names):
        return False
    if not record.items.has_any(names, titles=True):
        return entities.has_any(names, titles=True)
    from kgdgl.recommend.data.catalogue.item_tables import WORD

    return any(entities.ids(names, type)[0] >= 0 for type in entities.types or [None] if type != WORD)


def excluding(
    exclude: Any, audience: Audience, items: np.ndarray, record: Record, options: RecommenderOptions
) -> tuple[Audience, np.ndarray]:
    """Apply a list of items, or a table of user-item pairs. Unknown names need no leaving out."""
    from kgdgl.recommend.data.lookups import read_exclusions

    banned, pairs = read_exclusions(exclude, audience.users, record.items, options)
    if strangers := (banned < 0).sum() + (pairs[:, 1] < 0).sum():
        log.warning("%d exclusions name an item that the model does not know.", strangers)
    if len(pairs) and (pairs[:, 0] < 0).all():
        log.warning("The exclusions name none of these users.")
    pairs = pairs[(pairs >= 0).all(1)]
    return audience.without(pairs) if len(pairs) else audience, _some(np.setdiff1d(items, banned))


def _candidates(source: Any, items: Vocabulary, options: RecommenderOptions) -> np.ndarray:
    from kgdgl.data.lookups import read_names

    lookup = read_names(source, items, "item", options)
    ids = lookup.unambiguous()[:, 0]
    if (ids < 0).all():
        lookup.required()
    elif (ids < 0).any():
        log.warning(
            "Passed over %d of %d candidates that the model does not know, such as %r. "
            "To serve new items, give their rows as --items.",
            *((ids < 0).sum(), len(ids), lookup.columns[0].texts()[int(ids.argmin())].as_py()),
        )
    return ids[ids >= 0]


def _some(items: np.ndarray) -> np.ndarray:
    if not len(items):
        raise InputError(
            "No item is left to choose from. Check the candidates, the filters and the exclusions."
        )
    return items
