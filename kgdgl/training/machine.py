"""The device, the threads and the memory that a run uses."""

import ctypes
import os
import platform
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from kgdgl.errors import InputError, ProcessError
from kgdgl.ops.isolation import isolated
from kgdgl.training.cores import default_threads

_setting_threads = threading.Lock()


def resolve_device(name: str | torch.device) -> torch.device:
    """The device meant by auto, cpu, cuda or cuda:N. Under torchrun, each process gets its own GPU."""
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(name).strip().lower())
    if not match:
        raise InputError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if match[0] == "cpu" or (match[0] == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(f"The device {name} was asked for, but torch finds no GPU. Use --device cpu.")
    # Every process checks the count, since only the first on a machine shows its messages.
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if match[1] is None and processes > torch.cuda.device_count():
        raise InputError(
            f"Each of the {processes} processes on this machine needs a GPU of its own, and torch finds "
            f"{torch.cuda.device_count()}. Lower --nproc-per-node, or use --device cpu."
        )
    index = int(match[1] or os.environ.get("LOCAL_RANK") or torch.cuda.current_device())
    if index >= torch.cuda.device_count():
        raise InputError(f"There is no cuda:{index}; the last GPU is cuda:{torch.cuda.device_count() - 1}.")
    return torch.device("cuda", index)


def training_device(name: str) -> torch.device:
    """`resolve_device`, where no two processes of a machine may share a GPU."""
    device, rank = resolve_device(name), int(os.environ.get("LOCAL_RANK", 0))
    if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1 and device.index not in (None, rank):
        raise ProcessError(
            f"Under torchrun each process needs a GPU of its own, so process {rank} cannot take {device}. "
            "Use --device cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    return device


@contextmanager
def borrowed(device: torch.device, threads: int | None) -> Iterator[None]:
    """Set this thread up for training, and afterwards back as it was."""
    found = torch.get_num_threads()
    with isolated(), torch.cuda.device(device.index if device.type == "cuda" else -1):
        _set_own_threads(threads or default_threads())
        try:
            yield
        finally:
            _set_own_threads(found)


def _set_own_threads(count: int) -> None:
    """Torch keeps a count for each thread, but gives a new thread the last one that any has set."""
    if count != torch.get_num_threads():
        with _setting_threads, ThreadPoolExecutor(1) as other:
            usual = other.submit(torch.get_num_threads).result()
            torch.set_num_threads(count)
            other.submit(torch.set_num_threads, usual).result()


def return_freed_memory() -> None:
    """Give the system back what glibc has kept of freed tensors."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
