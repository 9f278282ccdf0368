import pytest
import torch

from bench import gpu, results
from bench.gpu_kernels import Contest


def test_the_gpu_benchmark_runs_on_a_cpu(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(results, "WORK", tmp_path)
    gpu.main(["--device", "cpu", "--size", "0.0001"])
    names = [line.split(" | ")[0].removeprefix("| ") for line in capsys.readouterr().out.splitlines()]
    assert {"loss gradient", "CompGCN", "KGCN", "KGNNLS", "NodeClassifier", "GraphClassifier"} <= set(names)


def test_sides_that_differ_are_not_timed():
    with pytest.raises(SystemExit, match="differ"):
        gpu.kernel_row(Contest("", lambda: torch.ones(2), lambda: torch.zeros(2), 8), torch.device("cpu"), 1)
