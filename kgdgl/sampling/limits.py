"""What a sampler accepts."""

import numbers

from kgdgl.errors import InputError

MAX_FANOUT = 4096
MAX_HOPS = 16
MAX_FIELD = 2**20  # K^H, the leaves of one tree
MAX_SAMPLE = 2**30  # messages in one level of one call

_ROWS = {"in": (0, 1), "out": (1, 2), "both": (0, 2)}


def check_fanout(k: int, num_nodes: int = 1) -> None:
    """Raise unless k neighbours can be drawn for that many nodes."""
    if not isinstance(k, (int, numbers.Integral)) or not 1 <= k <= MAX_FANOUT:
        raise InputError(
            f"The number of neighbours must be a whole number from 1 to {MAX_FANOUT:,}, not {k!r}."
        )
    check_draws(int(k), num_nodes)


def check_draws(k: int, num_nodes: int) -> None:
    """Raise unless one call may draw that many."""
    if num_nodes * k > MAX_SAMPLE:
        raise InputError(
            f"{k:,} neighbours for each of {num_nodes:,} nodes is more than the {MAX_SAMPLE:,} that one call "
            "may draw. Use smaller batches."
        )


def check_hops(hops: int, fewest: int = 0) -> None:
    """Raise unless that many hops, or layers, can be sampled."""
    if not isinstance(hops, (int, numbers.Integral)) or not fewest <= hops <= MAX_HOPS:
        raise InputError(
            f"The number of hops must be a whole number from {fewest} to {MAX_HOPS}, not {hops!r}."
        )


def check_field(k: int, hops: int) -> None:
    """Raise unless a k-ary tree of that depth is within the limits."""
    check_fanout(k)
    check_hops(hops)
    if int(k) ** int(hops) > MAX_FIELD:
        raise InputError(
            f"{k} neighbours over {hops} hops make a receptive field of {int(k) ** int(hops):,}, "
            f"and the limit is {MAX_FIELD:,}. Use fewer neighbours or fewer hops."
        )


def rows_of(direction: str) -> tuple[int, int]:
    """Which of a node's two rows of incoming messages a direction covers, as [first, last)."""
    if direction not in _ROWS:
        raise InputError(f"direction must be 'in', 'out' or 'both', not {direction!r}.")
    return _ROWS[direction]
