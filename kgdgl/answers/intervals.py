"""95% intervals of a fixed model's metrics, over the draw of the held-out rows."""

import math

import numpy as np

_Z = 1.959964
_DOUBT = 4  # units of the largest possible variance, mixed in so that a few alike cannot claim certainty


def mean_interval(totals: np.ndarray, sizes: np.ndarray, low: float = 0, high: float = 1) -> list[float]:
    """Of a mean of values in [low, high], from the sum and the number of values of each independent unit."""
    count, span = sizes.sum(), max(high - low, 1)
    shares = (totals - low * sizes) / span
    mean = shares.sum() / count
    return [low + span * end for end in interval(mean, (shares - mean * sizes) / count)]


def interval(estimate: float, errors: np.ndarray) -> list[float]:
    """Wilson's interval for a figure in [0, 1]. errors: each independent unit's part in the figure's error.

    It takes the number of trials whose share of successes would vary as much as this figure does.
    """
    units, estimate = len(errors), min(max(float(estimate), 0.0), 1.0)
    largest = estimate * (1 - estimate) / units
    spread = float(np.square(errors).sum()) / largest if largest else 1.0
    pull = _Z**2 * (units * spread + _DOUBT) / (units + _DOUBT) / units
    reach = math.sqrt(pull * estimate * (1 - estimate) + pull**2 / 4)
    low, high = ((estimate + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return [min(max(low, 0.0), estimate), max(min(high, 1.0), estimate)]
