"""How many threads a process trains on, when torchrun has started several on a machine."""

import os
from contextlib import suppress

import psutil
import torch


def default_threads() -> int:
    """Torch's count, unless that is the 1 that torchrun sets: then this process's share of the cores."""
    found, processes = torch.get_num_threads(), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if (
        processes < 2
        or found > 1
        or os.environ.get("OMP_NUM_THREADS") != "1"
        or "MKL_NUM_THREADS" in os.environ
    ):
        return found
    with suppress(psutil.Error):
        # Only the environment that torchrun itself began with tells its 1 from the user's.
        launcher = next(
            (each for each in psutil.Process().parents() if "LOCAL_RANK" not in each.environ()), None
        )
        if launcher and "OMP_NUM_THREADS" not in launcher.environ():
            cores = min(len(launcher.cpu_affinity()), psutil.cpu_count(logical=False) or os.cpu_count() or 1)
            return max(1, min(cores // processes, len(os.sched_getaffinity(0))))
    return found
