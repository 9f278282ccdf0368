"""Which rows were likes to a run of format 1. Its checkpoint resumes on those, and no other run uses this."""

import re
from collections.abc import Mapping

import numpy as np

from kgdgl.data.numbering import numbered
from kgdgl.recommend.options import InteractionOptions
from kgdgl.tables.column import Column
from kgdgl.tables.roles import assignments, words

# The first pattern that an event's name matches gave its weight.
_WEIGHTS = {
    r"\b(impression|dislike|unlike|remove|return|refund|cancel|skip|hide|thumbs ?down)": 0.0,
    r"\b(purchase|buy|bought|order|transaction|checkout|sale|paid)": 5.0,
    r"cart|basket|wish ?list|\b(like|fav|save|share|bookmark)": 3.0,
    "": 1.0,
}


def format_1_strengths(details: Mapping[str, Column], rows: int, options: InteractionOptions) -> np.ndarray:
    """Each row stood alone, any rating was a like by default, and quantities were not read."""
    strengths = np.ones(rows, np.float32)
    counted = "weight" in details and not (options.event_weights and "event" in details)
    if counted:
        strengths *= details["weight"].numbers().clip(0, 1e30)
    if "event" in details:
        weights = _event_weights(details["event"], options)
        strengths *= weights > 0 if counted else weights
    if "rating" in details and options.min_rating is not None:
        strengths *= details["rating"].numbers() >= options.min_rating
    if "label" in details:
        strengths *= details["label"].numbers() > 0
    return strengths


def _event_weights(events: Column, options: InteractionOptions) -> np.ndarray:
    def usual(name: str) -> float:
        return next(weight for form, weight in _WEIGHTS.items() if re.search(form, " ".join(words(name))))

    kinds, (ids,) = numbered(events.names())
    given = assignments(options.event_weights, "event_weights", "purchase=5")
    weights = [float(given.get(name.lower(), usual(name))) for name in kinds.names.to_pylist()]
    return np.array(weights, np.float32)[ids]
