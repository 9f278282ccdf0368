"""Which facts are worth learning when only some relations will be asked."""

import numpy as np

_OTHERS_PER_TARGET, _AFFORDABLE = 3, 1 << 17


def focused_rows(triples: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    """The rows of the target relations' facts and of an even sample of the others, or None for all rows.

    The largest relations give way first. What is left out still sends messages and carries paths.
    """
    counts = np.bincount(triples[:, 1])
    is_target = np.isin(np.arange(len(counts)), targets)
    room = max(_AFFORDABLE, _OTHERS_PER_TARGET * int(counts[is_target].sum()))
    if not is_target.any() or counts[~is_target].sum() <= room:
        return None
    kept = counts.clip(max=_cap(counts[~is_target], room))
    kept[is_target] = counts[is_target]
    order, starts = triples[:, 1].argsort(kind="stable"), counts.cumsum() - counts
    places = [
        start + np.arange(size) * count // max(size, 1)
        for start, count, size in zip(starts, counts, map(int, kept), strict=True)
    ]
    return np.sort(order[np.concatenate(places)])


def _cap(counts: np.ndarray, room: int) -> int:
    """The largest cap on each count under which they add up to `room` at most."""
    ordered = np.sort(counts)
    return int(((room - ordered.cumsum() + ordered) // np.arange(len(ordered), 0, -1)).max())
