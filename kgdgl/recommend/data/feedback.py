"""What a row's event or rating says about a user's taste: a weight, 0 for nothing, or CANCEL."""

import logging
import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.numbering import numbered
from kgdgl.errors import InputError, suggestion
from kgdgl.tables.column import NUMBER, Column
from kgdgl.tables.roles import assignments, words

#: The weight of a dislike or a return, which undoes the user's earlier likes of the item.
CANCEL = -1.0
_NAMES = {
    5.0: "purchase purchased buy bought order ordered transaction checkout sale paid",
    3.0: "cart addtocart basket addtobasket wishlist addtowishlist like liked thumbsup fav favorite "
    "favourite save share bookmark",
    1.0: "view viewed viewitem pageview pv click clicked visit open play watch listen read rate rating",
    0.0: "impression skip",
    CANCEL: "dislike disliked unlike thumbsdown hide remove removefromcart return returned refund refunded "
    "cancel canceled cancelled",
}
_EMPTY = pa.array(["", "na", "n/a", "nan", "null"])
USUAL = {name: weight for weight, names in _NAMES.items() for name in names.split()}


def event_weights(events: Column, chosen: Sequence[str], counted: bool, logger: logging.Logger) -> np.ndarray:
    """The weight of each row's event. chosen: the `event_weights` option, which overrides the usual ones.

    counted: the rows have weights of their own, which take the place of the usual ones above 0.
    """
    kinds, (ids,) = numbered(events.names())
    names, given = kinds.names.to_pylist(), _parsed(chosen)
    for name in given.keys() - set(map(_key, names)):
        logger.warning("No event is called %r.%s", name, suggestion(name, names))
    known = {name: min(weight, 1) if counted else weight for name, weight in USUAL.items()} | given
    if unknown := [name for name in names if _key(name) not in known]:
        wanted = ",".join([*chosen, *(f"{name}=?" for name in unknown[:20])])
        raise InputError(
            f"{events.where(int((ids == names.index(unknown[0])).argmax()))}: the event {unknown[0]!r} has "
            f"no weight. Train with --event-weights {wanted!r}, where each ? is 1 for as much as a view, 5 "
            "for a purchase, 0 for nothing, or cancel for a dislike. Or give --columns event=none."
        )
    weights = {name: known[_key(name)] for name in names}
    shown = (f"{name}={'cancel' if weight < 0 else f'{weight:g}'}" for name, weight in weights.items())
    logger.info("Event weights: %s. Change them with --event-weights.", ", ".join(shown))
    return np.array(list(weights.values()), np.float32)[ids]


def middle_rating(column: Column) -> float:
    """The middle of the ratings' scale, which starts at 1 or lower, and ends at 1, or at 5 or higher."""
    ratings = given_numbers(column, "rating")
    low, high = np.nanmin(ratings, initial=1), np.nanmax(ratings, initial=1)
    middle = float(low + (max(high, 5) if high > 1 else 1)) / 2
    # Counts, or one stray 99 among stars, would leave next to no likes.
    if high > 100 or (high > 10 and np.nanmedian(ratings) < middle):
        raise InputError(
            f"{column.where(int(np.nanargmax(ratings)))}, column {column.name}: {high:g} fits no usual scale "
            "of ratings. Give --min-rating, or if the column holds counts, name it in --columns as weight."
        )
    return middle


def given_numbers(column: Column, role: str) -> np.ndarray:
    """NaN where the cell is empty, as a view's rating or quantity is."""
    column.refuse_doubtful_points()
    numbers = column.numbers_or_nan()
    if not (finite := np.isfinite(numbers)).all():
        problem = f"{{value}} is not a number. Correct it, empty the cell, or give --columns {role}=none."
        column.refuse(~finite & ~np.asarray(pc.is_in(pc.utf8_lower(column.texts()), _EMPTY)), problem)
    return numbers


def _key(name: str) -> str:
    """Case and the marks between words make no difference."""
    return "".join(words(name)) if re.fullmatch(r"[^\W\d_][\w -]*", name) else name.lower()


def _parsed(chosen: Sequence[str]) -> dict[str, float]:
    given = assignments(chosen, "event_weights", "purchase=5")
    for name, weight in given.items():
        if weight != "cancel" and not (re.match(NUMBER, weight) and 0 <= float(weight) < math.inf):
            raise InputError(
                f"The weight of the event {name!r} must be a number from 0 up, or cancel, not {weight!r}."
            )
    return {_key(name): CANCEL if weight == "cancel" else float(weight) for name, weight in given.items()}
