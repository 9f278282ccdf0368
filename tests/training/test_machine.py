import os
from types import SimpleNamespace

import psutil
import pytest
import torch

from kgdgl import InputError
from kgdgl.training.machine import borrowed, resolve_device, training_device


@pytest.fixture
def under_torchrun(monkeypatch):
    """Makes this one of several processes on a machine with two GPUs."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)

    def become(rank, processes):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))

    return become


@pytest.mark.parametrize("rank", [0, 1])
def test_each_process_gets_its_own_gpu(under_torchrun, rank):
    under_torchrun(rank, 2)
    assert resolve_device("auto") == resolve_device("cuda") == torch.device("cuda", rank)


def test_the_first_process_says_when_another_has_no_gpu(under_torchrun):
    under_torchrun(0, 3)
    with pytest.raises(InputError, match=r"3 processes .* finds 2"):
        resolve_device("auto")
    assert [resolve_device(name).index for name in ("cpu", "cuda:1")] == [None, 1]


def test_processes_that_train_together_do_not_share_a_gpu(under_torchrun):
    under_torchrun(1, 2)
    assert [training_device(name).index for name in ("cpu", "cuda", "cuda:1")] == [None, 1, 1]
    with pytest.raises(InputError, match=r"cannot take cuda:0\. Use --device cuda"):
        training_device("cuda:0")


@pytest.mark.parametrize(
    ("users_variables", "option", "own_cpus", "wanted"),
    [
        ({}, None, 16, 4),
        ({}, None, 3, 3),
        ({}, 2, 16, 2),
        ({"OMP_NUM_THREADS": "1"}, None, 16, 1),
        ({"MKL_NUM_THREADS": "1"}, None, 16, 1),
    ],
)
def test_each_process_takes_its_share_of_the_cores_unless_the_user_chose(
    under_torchrun, monkeypatch, users_variables, option, own_cpus, wanted
):
    under_torchrun(0, 2)
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    for name, value in {"OMP_NUM_THREADS": "1", **users_variables}.items():
        monkeypatch.setenv(name, value)
    wrapper = SimpleNamespace(environ=os.environ.copy)
    launcher = SimpleNamespace(environ=users_variables.copy, cpu_affinity=lambda: range(16))
    monkeypatch.setattr(psutil.Process, "parents", lambda _: [wrapper, launcher])
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 16 if logical else 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(own_cpus))
    with borrowed(torch.device("cpu"), 1):
        with borrowed(torch.device("cpu"), option):
            assert torch.get_num_threads() == wanted
        assert (torch.get_num_threads(), os.environ["OMP_NUM_THREADS"]) == (1, "1")
