"""How much each kind of event says about a user's taste."""

import logging
import math
import re
from collections.abc import Sequence

import numpy as np

from kgdgl.data.numbering import numbered
from kgdgl.errors import InputError, suggestion
from kgdgl.tables.column import NUMBER, Column
from kgdgl.tables.roles import assignments, words

logger = logging.getLogger("kgdgl")

# The first pattern that an event's name matches gives its weight; any other event weighs 1.
_USUAL = {
    r"\b(impression|dislike|unlike|remove|return|refund|cancel|skip|hide|thumbs ?down)": 0.0,
    r"\b(purchase|buy|bought|order|transaction|checkout|sale|paid)": 5.0,
    r"cart|basket|wish ?list|\b(like|fav|save|share|bookmark)": 3.0,
}


def event_weights(events: Column, chosen: Sequence[str]) -> np.ndarray:
    """The weight of each row's event. chosen: the `event_weights` option, which overrides the usual ones."""
    kinds, (ids,) = numbered(events.names())
    names, given = kinds.names.to_pylist(), _parsed(chosen)
    for name in given.keys() - {name.lower() for name in names}:
        logger.warning("No event is called %r.%s", name, suggestion(name, names))
    weights = {name: given.get(name.lower(), _usual(name)) for name in names}
    shown = ", ".join(f"{name}={weight:g}" for name, weight in list(weights.items())[:20])
    logger.info("Event weights: %s. Change them with --event-weights.", shown)
    return np.array(list(weights.values()), np.float32)[ids]


def are_likes(events: Column) -> np.ndarray:
    """Whether each row's event usually has any weight."""
    kinds, (ids,) = numbered(events.names())
    return np.array([_usual(name) > 0 for name in kinds.names.to_pylist()], bool)[ids]


def _usual(name: str) -> float:
    spaced = " ".join(words(name))
    return next((weight for pattern, weight in _USUAL.items() if re.search(pattern, spaced)), 1.0)


def _parsed(chosen: Sequence[str]) -> dict[str, float]:
    given = assignments(chosen, "event_weights", "purchase=5")
    for name, weight in given.items():
        if not re.match(NUMBER, weight) or not 0 <= float(weight) < math.inf:
            raise InputError(f"The weight of the event {name!r} must be a number from 0 up, not {weight!r}.")
    return {name: float(weight) for name, weight in given.items()}
