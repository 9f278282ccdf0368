"""Each kernel on a device against its torch reference on the CPU."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from kgdgl.doctor.cases import CASES, MIXED, Case
from kgdgl.doctor.random_inputs import Inputs
from kgdgl.ops import backends

_TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 3e-2, torch.float16: 4e-3}


@dataclass(frozen=True)
class Check:
    """One case in one precision, with the kernels that it ran."""

    case: str
    precision: str
    kernels: str
    error: float
    result: str  # "ok", "MISMATCH", "reference" where no kernel ran, or what a kernel raised

    @property
    def failed(self) -> bool:
        return self.result not in ("ok", "reference")


def checks(device: torch.device) -> list[Check]:
    """Every case, in each precision that the device's kernels take."""
    mixed = [torch.float32, torch.bfloat16, *([torch.float16] if backends.backend(device) == "cuda" else [])]
    return [
        _check(case, device, dtype) for case in CASES for dtype in (mixed if case in MIXED else mixed[:1])
    ]


def _check(case: Case, device: torch.device, dtype: torch.dtype) -> Check:
    with serving("cpu", backends.REFERENCE):
        expected = list(case(Inputs(torch.device("cpu"), dtype)))
    called: set[str] = set()
    try:
        with serving(device.type, _recording(backends.backend_for(device.type), called)):
            error = max(
                relative_error(*pair) for pair in zip(case(Inputs(device, dtype)), expected, strict=True)
            )
        result = "MISMATCH" if error > _TOLERANCES[dtype] else "ok" if called else "reference"
    except RuntimeError as failure:
        error, result = math.inf, str(failure).partition("\n")[0]
    name, precision = case.__name__.replace("_", " "), str(dtype).removeprefix("torch.")
    return Check(name, precision, ", ".join(sorted(called)), error, result)


def relative_error(found: Tensor, expected: Tensor) -> float:
    """The worst error, relative to the value plus the typical one. Infinite if integers differ at all."""
    found, expected = found.detach().cpu(), expected.detach()
    if found.shape != expected.shape or not expected.is_floating_point():
        return 0.0 if torch.equal(found, expected) else math.inf
    found, expected = found.double(), expected.double()
    typical = expected.nan_to_num(0, 0, 0).square().mean().sqrt()
    errors = ((found - expected).abs() / (expected.abs() + typical)).masked_fill(found == expected, 0)
    return float(errors.nan_to_num(math.inf, math.inf).max())


def _recording(backend: backends.Backend, called: set[str]) -> backends.Backend:
    def recorded(kernel: backends.Kernel) -> backends.Kernel:
        def function(*arguments: Any) -> None:
            called.add(kernel.name)
            kernel.function(*arguments)

        return replace(kernel, function=function)

    return replace(backend, kernels={name: recorded(kernel) for name, kernel in backend.kernels.items()})


@contextmanager
def serving(device_type: str, backend: backends.Backend) -> Iterator[None]:
    """Let `backend` serve a type of device for a while, in every thread."""
    found, backends.in_use[device_type] = backends.backend_for(device_type), backend
    try:
        yield
    finally:
        backends.in_use[device_type] = found
