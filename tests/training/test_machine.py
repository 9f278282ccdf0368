import pytest
import torch

from kgdgl import InputError
from kgdgl.training.machine import resolve_device, training_device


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
