"""Refusing a job that cannot fit in memory, before it starts."""

import os
import resource
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from kgdgl.errors import InputError

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Need:
    """Memory that one process will take: Need("the entity table", 2e9, "a smaller --dim")."""

    what: str
    bytes: float
    cure: str


def free_memory(device: torch.device) -> int:
    """What this process can still take."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    used, sharers = psutil.Process().memory_info(), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    limits = [limit // sharers - used.rss for limit in _cgroup_limits()]
    free = min([psutil.virtual_memory().available // sharers, *limits])
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    return free if address_space == resource.RLIM_INFINITY else min(free, address_space - used.vms)


def check_memory(needs: Sequence[Need], device: torch.device) -> None:
    needed, free = sum(need.bytes for need in needs), max(0, free_memory(device))
    if needed > free:
        largest = max(needs, key=lambda need: need.bytes)
        raise InputError(
            f"Training needs about {_gib(needed)} of memory on {device}, and {_gib(free)} is free. "
            f"The largest part is {largest.what}, at {_gib(largest.bytes)}: try {largest.cure}."
        )


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's control group and of each one above it: a container's, Slurm's or systemd's."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):  # version 2 names no controllers
            own, file = Path(group.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # a container shows only its own part; "max" is no limit
                    yield int((_CGROUPS / controllers / folder / file).read_text())


def _gib(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB"
