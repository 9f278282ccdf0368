"""Scoring many queries in bounded memory."""

from collections.abc import Iterator

FEWEST_ROWS = 32  # fewer, and reading the candidates' vectors takes longer than multiplying them
_TILE_CELLS = 1 << 23
_MAX_TILE_ROWS, _ENOUGH_ROWS = 1024, 256


def tiles(queries: int, candidates: int, fewest: int = FEWEST_ROWS) -> Iterator[slice]:
    """Runs of queries whose scores take bounded memory; one, empty, if there are no queries."""
    fitting = _TILE_CELLS // max(candidates, 1)
    # Malloc gives a full tile back to the system, which must clear its pages anew. It keeps half of one.
    rows = min(_MAX_TILE_ROWS, max(fewest, fitting // 2, min(fitting, _ENOUGH_ROWS)))
    rows = rows - rows % FEWEST_ROWS or rows
    return (slice(first, first + rows) for first in range(0, max(queries, 1), rows))
