import pytest
import torch

from kgdgl import InputError
from kgdgl.training import memory
from kgdgl.training.memory import Need, check_memory
from kgdgl.training.snapshots import State
from tests.training.toy import Toy


def test_a_job_that_cannot_fit_is_refused_with_the_cure_for_its_largest_part():
    batch, table = Need("a batch", 1e6, "a smaller --batch-size"), Need("the table", 1e15, "a smaller --dim")
    check_memory([batch], torch.device("cpu"))
    with pytest.raises(InputError, match=r"the table, at 931,322\.6 GiB: try a smaller --dim"):
        check_memory([batch, table], torch.device("cpu"))


@pytest.mark.parametrize(
    ("membership", "limited"),
    [
        ("0::/slurm/job/step", "slurm/job/step/memory.max"),
        ("0::/slurm/job/step", "slurm/memory.max"),
        ("5:cpu:/other\n4:memory:/slurm/job\n0::/", "memory/slurm/memory.limit_in_bytes"),
        ("4:memory:/docker/not-shown-inside", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_our_control_group_or_one_above_counts(tmp_path, monkeypatch, membership, limited):
    for name, text in {"slurm/job/memory.max": "max", "other/memory.max": "1", "own": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    needs = [Need("the table", 2**20, "a smaller --dim")]
    check_memory(needs, torch.device("cpu"))
    (tmp_path / limited).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / limited).write_text(f"{2**20}\n")
    with pytest.raises(InputError, match=r"0\.0 GiB is free"):
        check_memory(needs, torch.device("cpu"))


def exhaust_gpu(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize("step", [exhaust_gpu, lambda *_: torch.empty(2**60, dtype=torch.uint8)])
def test_running_out_of_memory_in_a_step_is_a_refusal(monkeypatch, step):
    monkeypatch.setattr(State, "step", step)
    with pytest.raises(InputError, match=r"ran out of memory\. Try a smaller --batch-size"):
        Toy().fit()
