import ctypes
from dataclasses import replace

import pytest
import torch

from kgdgl.doctor import comparisons as doctor
from kgdgl.doctor.link_cases import distances, ranking
from kgdgl.ops import backends


def test_every_kernel_is_checked_and_passes(device):
    results = doctor.checks(device)
    assert [check for check in results if check.failed] == []
    called = {name for check in results for name in check.kernels.split(", ") if name}
    assert called == set(backends.backend_for(device.type).kernels)


def spoil(monkeypatch, name, damage):
    """Makes the CPU kernel `name` call damage(address of its last output) after its work."""
    sound = backends.load_backend("baseline")

    def function(*arguments):
        sound.kernels[name].function(*arguments)
        damage(arguments[-1].data_ptr())

    kernels = {**sound.kernels, name: replace(sound.kernels[name], function=function)}
    monkeypatch.setitem(backends.in_use, "cpu", replace(sound, kernels=kernels))


@pytest.mark.parametrize(
    ("case", "kernel", "kind", "change"),
    [
        (distances, "l1_scores", ctypes.c_float, 0.1),
        (distances, "l1_gradients", ctypes.c_float, float("nan")),
        (ranking, "top_k", ctypes.c_int64, 1),
    ],
)
def test_one_wrong_value_is_a_mismatch(monkeypatch, case, kernel, kind, change):
    def damage(address):
        kind.from_address(address).value += change

    spoil(monkeypatch, kernel, damage)
    monkeypatch.setattr(doctor, "CASES", [case])
    assert [check.result for check in doctor.checks(torch.device("cpu"))] == ["MISMATCH"]


def test_a_kernel_that_raises_fails_alone(monkeypatch):
    def damage(address):
        raise RuntimeError("no kernel image is available")

    spoil(monkeypatch, "top_k", damage)
    monkeypatch.setattr(doctor, "CASES", [ranking, distances])
    results = doctor.checks(torch.device("cpu"))
    assert [(check.result, check.failed) for check in results] == [
        ("no kernel image is available", True),
        ("ok", False),
    ]
