"""The device and the threads that a run uses."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kgdgl.errors import InputError


def resolve_device(name: str | torch.device) -> torch.device:
    """The device meant by auto, cpu, cuda or cuda:N. Under torchrun, each process gets its own GPU."""
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(name).strip().lower())
    if not match:
        raise InputError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if match[0] == "cpu" or (match[0] == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(f"The device {name} was asked for, but torch finds no GPU. Use --device cpu.")
    index = int(match[1] or os.environ.get("LOCAL_RANK") or torch.cuda.current_device())
    if index >= torch.cuda.device_count():
        raise InputError(f"There is no cuda:{index}; the last GPU is cuda:{torch.cuda.device_count() - 1}.")
    return torch.device("cuda", index)


@contextmanager
def borrowed(device: torch.device, threads: int | None) -> Iterator[None]:
    """Set torch up for training, then put its threads, random state and gradient mode back as they were."""
    found = torch.get_num_threads()
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), torch.cuda.device(gpus[0] if gpus else -1), torch.enable_grad():
        torch.set_num_threads(threads or found)
        try:
            yield
        finally:
            torch.set_num_threads(found)
