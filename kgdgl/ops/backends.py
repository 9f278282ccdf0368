"""Choosing a back end, and calling its kernels with checked arguments."""

import functools
import importlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from kgdgl.errors import InputError

_PRECISIONS = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 2}  # as in csrc/core/kernel.h
_FIRST_PROCESS = os.getpid()


@dataclass(frozen=True)
class Kernel:
    """A compiled function. Calling it checks each tensor's type, device and layout, but not its shape."""

    name: str
    signature: list[str]
    function: Callable[[int, int, int, list[Any]], None]

    def __call__(self, *arguments: Tensor | float | None) -> None:
        device = next(value.device for value in arguments if isinstance(value, Tensor))
        values = [
            self._raw(kind, value, device) for kind, value in zip(self.signature, arguments, strict=True)
        ]
        if device.type == "cuda":
            with torch.cuda.device(device):  # the launch selects the device, and this restores the caller's
                self.function(1, device.index, torch.cuda.current_stream(device).cuda_stream, values)
        else:
            # OpenMP's threads do not survive a fork, and waiting for them would hang.
            self.function(torch.get_num_threads() if os.getpid() == _FIRST_PROCESS else 1, 0, 0, values)

    def _raw(self, kind: str, value: Any, device: torch.device) -> Any:
        if kind in ("integer", "real"):
            return value
        if value is None:
            return (0, 0) if kind == "floats" else 0
        typed = value.dtype in _PRECISIONS if kind == "floats" else value.dtype == getattr(torch, kind)
        if not typed or value.device != device or not value.is_contiguous():
            raise InputError(
                f"{self.name} needs contiguous {kind} on {device}, not {value.dtype} on {value.device} "
                f"with strides {value.stride()}."
            )
        return (value.data_ptr(), _PRECISIONS[value.dtype]) if kind == "floats" else value.data_ptr()


@dataclass(frozen=True)
class Backend:
    """A set of kernels by name; the reference back end has none."""

    name: str
    kernels: dict[str, Kernel]

    @classmethod
    def of(cls, name: str, module: ModuleType) -> "Backend":
        return cls(name, {key: Kernel(key, *entry) for key, entry in module.kernels.items()})


REFERENCE = Backend("reference", {})
in_use: dict[str, Backend] = {}  # by device type, filled on first use


def cpu_backends() -> list[str]:
    """The CPU back ends that this processor can run, slowest first."""
    return ["reference", *importlib.import_module("kgdgl._kernels_baseline").instruction_sets()]


@functools.cache
def load_backend(name: str) -> Backend:
    """The back end of that name. Raises ImportError if it was not built."""
    if name == "reference":
        return REFERENCE
    return Backend.of(name, importlib.import_module(f"kgdgl._kernels_{name}"))


def backend(device: str | torch.device = "cpu") -> str:
    """The back end that serves a device: "avx512", "avx2", "baseline", "cuda" or "reference"."""
    return backend_for(str(device).partition(":")[0]).name


def kernel_for(name: str, like: Tensor) -> Kernel | None:
    """The kernel for tensors of `like`'s device and type, or None where the reference must serve."""
    if like.dtype == torch.float64 or like.is_complex():
        return None
    return backend_for(like.device.type).kernels.get(name)


def cuda_serves(like: Tensor) -> bool:
    """Whether the CUDA kernels serve `like`'s device. They take every precision and like short runs."""
    return backend_for(like.device.type).name == "cuda"


def backend_for(device_type: str) -> Backend:
    """The back end that serves a type of device, chosen on first use."""
    if device_type not in in_use:
        choose = {"cpu": _cpu_backend, "cuda": _cuda_backend}.get(device_type)
        in_use[device_type] = choose() if choose else REFERENCE
    return in_use[device_type]


def _cpu_backend() -> Backend:
    usable = cpu_backends()
    name = os.environ.get("KGDGL_BACKEND", "").lower() or usable[-1]
    if name not in usable:
        raise InputError(f"KGDGL_BACKEND is {name!r}, but this processor runs only {', '.join(usable)}.")
    return load_backend(name)


def _cuda_backend() -> Backend:
    try:
        return load_backend("cuda")
    except ImportError:
        logging.getLogger("kgdgl").warning(
            "The CUDA kernels are not built, so GPU tensors take the slower torch reference. "
            "Reinstall kgdgl with nvcc on PATH."
        )
        return REFERENCE
