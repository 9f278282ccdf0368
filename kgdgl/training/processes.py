"""The processes that train together under torchrun. Alone, every method returns at once."""

import atexit
import functools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist

from kgdgl.errors import InputError

T = TypeVar("T")
# The others wait while the first process validates and saves. A process that dies is noticed at once.
_PATIENCE = timedelta(hours=2)


def process_count() -> int:
    """How many processes torchrun started."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_ADDR" in os.environ else 1


@contextmanager
def together() -> Iterator[None]:
    """Around a collective call: turn the back end's failure, most often a lost peer, into a plain message."""
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(
            "The training processes cannot exchange data. If one has died, repeat the command with --resume. "
            f"The cause: {error}"
        ) from error


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    #: A gloo group, for small messages on the host even where gradients travel by NCCL.
    host: Any = None

    @classmethod
    def joined(cls, device: torch.device) -> Self:
        """The processes that torchrun started, or this one alone."""
        if process_count() == 1:
            return cls()
        if not dist.is_initialized():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
            atexit.register(dist.destroy_process_group)
        return cls(dist.get_rank(), dist.get_world_size(), _host_group())

    @property
    def leads(self) -> bool:
        """Whether this is the process that decides, validates, writes and shows progress."""
        return self.rank == 0

    def total(self, *values: float) -> list[float]:
        """Each value, summed over the processes."""
        if self.size == 1:
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64)
        with together():
            dist.all_reduce(sums, group=self.host)
        return sums.tolist()

    def led(self, work: Callable[[], T]) -> T:
        """Do `work` on the first process. All get its result, by way of JSON, or its InputError."""
        if self.size == 1:
            return work()
        try:
            outcome = {"result": work()} if self.leads else None
        except InputError as error:
            self._shared({"refusal": str(error)})
            raise
        shared = self._shared(outcome)
        if "refusal" in shared:
            raise InputError(shared["refusal"])
        return (outcome or shared)["result"]

    def broadcast(self, tensor: torch.Tensor) -> None:
        """Overwrite a CPU tensor with the first process's."""
        if self.size > 1:
            with together():
                dist.broadcast(tensor, 0, group=self.host)

    def _shared(self, message: Any) -> Any:
        text = json.dumps(message, default=lambda number: number.item()).encode()
        (length,) = self.total(len(text) if self.leads else 0)
        buffer = bytearray(text if self.leads else int(length))
        self.broadcast(torch.frombuffer(buffer, dtype=torch.uint8))
        return json.loads(buffer)


@functools.cache
def _host_group() -> Any:
    return None if dist.get_backend() == "gloo" else dist.new_group(backend="gloo", timeout=_PATIENCE)
