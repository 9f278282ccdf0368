"""Choosing a back end, and finding its kernels."""

import functools
import importlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, NoReturn

import torch
from torch import Tensor

from kgdgl.errors import InputError


@dataclass(frozen=True)
class Kernel:
    """A compiled function. A call checks each tensor's type, device and layout, but not its shape."""

    name: str
    signature: list[str]
    function: Callable[..., None]


class _Host:
    """What csrc/bindings.cpp needs from torch, whose headers it does not include."""

    first_process = os.getpid()
    threads = torch.get_num_threads
    current_device = torch.cuda.current_device
    #: The types that each kind of tensor may have, in the order that csrc/core numbers them.
    dtypes: ClassVar = {
        **{kind: [getattr(torch, kind)] for kind in ("float32", "int32", "int64", "uint8")},
        "floats": [torch.float32, torch.float16, torch.bfloat16],
        "ids": [torch.int32, torch.int64],
    }
    #: The address of a GPU's current stream. The public way builds an object for it at each launch.
    current_stream = getattr(
        torch._C, "_cuda_getCurrentRawStream", lambda device: torch.cuda.current_stream(device).cuda_stream
    )

    @staticmethod
    def on_device(device: int, function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        """Launch on another GPU than the current one. A launch selects it, and this restores that one."""
        with torch.cuda.device(device):
            function(*arguments)

    @staticmethod
    def refuse(name: str, kind: str, tensor: Tensor, first: Tensor) -> NoReturn:
        raise InputError(
            f"{name} needs contiguous {kind} on {first.device}, not {tensor.dtype} "
            f"on {tensor.device} with strides {tensor.stride()}."
        )


@dataclass(frozen=True)
class Backend:
    """A set of kernels by name; the reference back end has none."""

    name: str
    kernels: dict[str, Kernel]

    @classmethod
    def of(cls, name: str, module: ModuleType) -> "Backend":
        return cls(name, {key: Kernel(key, *entry) for key, entry in module.functions(_Host).items()})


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


def kernel_for(name: str, like: Tensor) -> Callable[..., None] | None:
    """The kernel for tensors of `like`'s device and type, or None where the reference must serve."""
    if like.dtype is torch.float64 or like.is_complex():
        return None
    kind = "cpu" if like.is_cpu else "cuda" if like.is_cuda else like.device.type
    kernel = (in_use.get(kind) or backend_for(kind)).kernels.get(name)
    return None if kernel is None else kernel.function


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
