"""From ids to the columns of an answer, and from a user's choice of candidates to ids."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.vocabulary import SharedName, Vocabulary
from kgdgl.errors import InputError

MAX_K = 1_000_000
UNKNOWN_RULES = ("error", "skip", "popular")
_ROWS_PER_BATCH = 100_000
_SAMPLE_QUERIES = 6


def details(column: str, vocabulary: Vocabulary, ids: np.ndarray) -> dict[str, np.ndarray]:
    """The columns <column>_type and <column>_title, where the vocabulary has types and titles."""
    found = {"type": vocabulary.types_of(ids), "title": vocabulary.titles_of(ids)}
    return {f"{column}_{what}": values for what, values in found.items() if values is not None}


def query_batches(queries: int, k: int) -> Iterator[slice]:
    """Runs of queries whose `k` answers each make a frame of bounded size; at least one."""
    step = 1 + _ROWS_PER_BATCH // k
    return (slice(first, first + step) for first in range(0, max(queries, 1), step))


def sample_queries(queries: int) -> np.ndarray:
    """A few evenly spread positions, for the answers that a report shows."""
    return np.unique(np.linspace(0, queries - 1, _SAMPLE_QUERIES).astype(int))


def candidate_ids(
    vocabulary: Vocabulary,
    candidates: Any,
    type: str | None,
    what: str,
    options: ReadingOptions,
    usual: str | None = None,
) -> np.ndarray:
    """The sorted int32 ids that may answer: those listed in `candidates` and of `type`, or all.

    A listed name that several types share means `type`, or else the `usual` one.
    """
    ids = np.arange(len(vocabulary), dtype=np.int32) if type is None else vocabulary.of_type(type)
    if candidates is not None:
        from kgdgl.data.lookups import read_names

        try:
            listed = read_names(candidates, vocabulary, what, options, type or usual)
        except SharedName as error:
            raise InputError(f"{error} If the candidates all have one type, give it as --type.") from None
        ids = np.intersect1d(ids, listed.required())
    if not len(ids):
        raise InputError(f"No {what} is left to choose from. Check the candidates and the type.")
    return ids.astype(np.int32, copy=False)


def checked_k(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, numbers.Integral) or not 1 <= int(k) <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {k!r}.")
    return int(k)


def checked_rule(unknown: str) -> str:
    if unknown not in UNKNOWN_RULES:
        raise InputError(f"unknown must be one of {', '.join(UNKNOWN_RULES)}, not {unknown!r}.")
    return unknown
