"""Mirrors, and single facts to hold out beside the whole pairs of our own split."""

import numpy as np

from kgdgl.data.numbering import among, keys
from kgdgl.links.graph import between

_MIRRORED = 0.8  # the share of a relation's facts, and of its mirror's, that must come with the other
_SAMPLE = 1 << 20
_FEWEST_SINGLES, _MOST_SHARE = 40, 0.2


def mirror_relations(triples: np.ndarray, num_entities: int, num_relations: int) -> np.ndarray:
    """For each relation, the one under which its facts are stored backwards too, or -1. It may be itself."""
    sizes, sample = (num_entities, num_entities), triples[:: 1 + len(triples) // _SAMPLE]
    pairs = keys([triples[:, 0], triples[:, 2]], sizes)
    order, backwards = pairs.argsort(kind="stable"), keys([sample[:, 2], sample[:, 0]], sizes)
    counts, others = between(pairs[order], triples[order, 1], backwards, backwards + 1)
    found, together = np.unique(
        keys([np.repeat(sample[:, 1], counts), others], [num_relations] * 2), return_counts=True
    )
    first, second = np.divmod(found, num_relations)
    totals = np.bincount(sample[:, 1], minlength=num_relations)
    shares = together / np.maximum(totals[first], totals[second])
    best = np.flatnonzero(shares >= _MIRRORED)
    best = best[shares[best].argsort(kind="stable")]
    mirrors = np.full(num_relations, -1)
    mirrors[first[best]] = second[best]
    return mirrors


def single_facts(
    triples: np.ndarray, mirrors: np.ndarray, eligible: np.ndarray, held_out: int, lots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Some `eligible` facts whose ends stay linked without them, and the mask of these and their mirrors.

    Those of the lowest `lots` are drawn, at the rate of the `held_out` facts or higher if that gives too few.
    """
    heads, kinds, tails = triples.T
    pairs = keys([np.minimum(heads, tails), np.maximum(heads, tails)], [2**31] * 2)
    ordered = np.sort(pairs)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    shared = np.isin(pairs, repeated)
    rows = np.flatnonzero(eligible & shared & (heads != tails))
    backwards = np.stack([tails[rows], mirrors[kinds[rows]], heads[rows]], axis=1).astype(np.int32)
    mirrored = (backwards[:, 1] >= 0) & among(backwards, triples)
    sizes = ordered.searchsorted(pairs[rows], "right") - ordered.searchsorted(pairs[rows])
    linked = np.flatnonzero(sizes > 1 + mirrored)
    linked = linked[lots[rows[linked]].argsort(kind="stable")]
    count = max(len(linked) * held_out / eligible.sum(), min(_FEWEST_SINGLES, _MOST_SHARE * len(linked)))
    chosen = linked[: round(count)]
    chosen = chosen[np.unique(pairs[rows[chosen]], return_index=True)[1]]
    singles = triples[rows[chosen]]
    return singles, among(triples, np.concatenate([singles, backwards[chosen[mirrored[chosen]]]]))
