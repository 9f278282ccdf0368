"""The path model's settings, from a graph's size and shape."""

import math
from typing import NamedTuple

import numpy as np

TARGET_SHARE, _MOST_TARGET_SHARE = 0.5, 0.9  # of the examples, where there are target relations
FRONTIER, _WIDEST_FRONTIER, _TRIPLES_A_MESSAGE = 2048, 32768, 64
_PASSES, _MOST_PASSES, _AFFORDABLE = 4, 12, 100_000  # more passes, as long as they are this few queries
_MOST_QUERIES, _CACHED_ENTITIES = 1_000_000, 100_000
_FEWEST_QUERIES, _QUERIES_AN_ENTITY = 5000, 200  # which keep a small, dense graph's run short
_MEMORY, _MOST_SHRINKAGE = 1.5, 0.01  # passes in which a relation's own weights fade; the limit for a step


class PathSettings(NamedTuple):
    layers: int
    batch_size: int
    lr: float
    passes: float  # over the triples, each asked in both directions
    shrinkage: float  # how far a step at the peak rate moves each relation's weights towards the mean
    target_share: float


def path_settings(
    entities: int, relations: int, triples: int, branching: float | None = None, targets: int = 0
) -> PathSettings:
    """Paths that branch less go deeper. `targets` is the number of triples with a target relation."""
    examples = max(1, 2 * triples)
    branching = branching or 2 * examples / max(1, entities)
    layers = 3 + sum(branching < limit for limit in (20, 10, 8))
    taught = min(examples, 2 * targets / TARGET_SHARE) if targets else examples
    # A query on a large graph waits for memory, and may have a wider frontier.
    widening = frontier_of(layers, triples, bool(targets)) / FRONTIER
    most = _MOST_QUERIES / max(1, entities / _CACHED_ENTITIES) ** 0.4 / widening**0.25
    queries = min(
        max(_PASSES * taught, min(_MOST_PASSES * taught, _AFFORDABLE)),
        max(_FEWEST_QUERIES, _QUERIES_AN_ENTITY * entities),
        most,
    )
    batch_size = 2 ** int(math.log2(min(128, max(16, math.sqrt(queries) / 4))))
    shrinkage = min(_MOST_SHRINKAGE, batch_size / (_MEMORY * taught))
    # The other relations are asked only as far as the targets' own passes leave room.
    share = min(_MOST_TARGET_SHARE, max(TARGET_SHARE, _PASSES * 2 * targets / most))
    return PathSettings(layers, batch_size, 0.007, queries / examples, shrinkage, share)


def frontier_of(layers: int, triples: int, has_targets: bool) -> int:
    """With few relations to learn, the time goes into reading more of a large graph for each query."""
    affordable = min(_WIDEST_FRONTIER, triples // _TRIPLES_A_MESSAGE) // max(1, layers - 2)
    return 1 << max(FRONTIER, affordable * has_targets).bit_length() - 1


def branching_of(triples: np.ndarray) -> float:
    """The geometric mean of the degree that a path meets at an edge's end. Hubs raise it."""
    degrees = np.bincount(triples[:, ::2].ravel())
    return math.exp(degrees @ np.log(degrees.clip(1)) / max(1, 2 * len(triples)))
