"""Scoring many queries in bounded memory."""

from collections.abc import Iterator

import torch

FEWEST_ROWS = 32  # fewer, and reading the candidates' vectors takes longer than multiplying them
_TILE_CELLS = 1 << 23
_MAX_TILE_ROWS, _ENOUGH_ROWS = 1024, 256
_GPU_BYTES_A_CELL, _MAX_GPU_ROWS = 256, 8192  # a tile of float32 takes a 64th of a GPU's memory


def tiles(queries: int, candidates: int, device: torch.device) -> Iterator[slice]:
    """Runs of queries whose scores take bounded memory; one, empty, if there are no queries."""
    rows = max(FEWEST_ROWS, _fitting_rows(max(candidates, 1), device))
    rows -= rows % FEWEST_ROWS
    return (slice(first, first + rows) for first in range(0, max(queries, 1), rows))


def _fitting_rows(candidates: int, device: torch.device) -> int:
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
        return min(_MAX_GPU_ROWS, memory // _GPU_BYTES_A_CELL // candidates)
    fitting = _TILE_CELLS // candidates
    # Malloc gives a full tile back to the system, which must clear its pages anew. It keeps half of one.
    return min(_MAX_TILE_ROWS, max(fitting // 2, min(fitting, _ENOUGH_ROWS)))
