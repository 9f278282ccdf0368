"""The path model's settings, from a graph's size and shape."""

import math
from typing import NamedTuple

_MOST_QUERIES, _MOST_PASSES = 1_200_000, 10.0


class PathSettings(NamedTuple):
    layers: int
    batch_size: int
    lr: float
    passes: float  # over the triples, each asked in both directions


def path_settings(entities: int, relations: int, triples: int) -> PathSettings:
    """Sparser graphs get more layers, and larger ones fewer passes."""
    degree = 2 * triples / max(1, entities)
    layers = 3 if degree > 12 else 4 if degree > 8 else 5 if degree > 5 else 6
    passes = min(
        _MOST_PASSES, _MOST_QUERIES / max(1, 2 * triples), max(2.0, entities / 200, 2000 / max(1, triples))
    )
    batch_size = 2 ** int(math.log2(min(128, max(16, 2 * triples * passes / 2000))))
    return PathSettings(layers, batch_size, 0.005, passes)
