"""What the CUDA kernels must hold to, beyond the tests that every back end shares."""

import ctypes.util
import logging
import sys

import pytest
import torch

from kgdgl.doctor.comparisons import serving
from kgdgl.ops import backends
from kgdgl.ops.grouping import Rows
from kgdgl.ops.known import Known, spread
from kgdgl.ops.loss_gradient import loss_gradient
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.weighted_draws import line_ends
from kgdgl.sampling.pool import Pool

# No training step on a GPU meets these: it checks no ids, and scores no catalogue.
CPU_ONLY = {"check_ids", "shared_layers"}
# These stand in for one operator of torch's, which a GPU keeps: tanh, a copy, and two matrix products.
CPU_ONLY |= {"tanh_values", "transpose_matrix", "tall_product", "tall_gradient"}


def signatures(backend):
    return {name: kernel.signature for name, kernel in backend.kernels.items() if name not in CPU_ONLY}


def on_cpu(name, function, *arguments):
    with serving("cpu", backends.load_backend(name)):
        return function(*arguments)


@pytest.mark.cuda_only
def test_the_kernels_have_the_signatures_of_the_cpu(device):
    assert signatures(backends.backend_for(device.type)) == signatures(backends.load_backend("baseline"))


def test_the_compiled_module_loads_without_a_driver():
    pytest.importorskip("kgdgl._kernels_cuda", reason="installed without nvcc")
    assert signatures(backends.load_backend("cuda")) == signatures(backends.load_backend("baseline"))


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="this machine has a driver")
def test_a_launch_without_a_fit_driver_gives_the_cure():
    pytest.importorskip("kgdgl._kernels_cuda", reason="installed without nvcc")
    kernel = backends.load_backend("cuda").kernels["l1_scores"].function
    with pytest.raises(RuntimeError, match=r"driver version is insufficient.*KGDGL_CUDA=0"):
        kernel(torch.ones(1), torch.ones(1), 1, 1, 1, torch.ones(1))


def test_without_the_module_the_reference_serves_and_says_so_once(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "kgdgl._kernels_cuda", None)
    monkeypatch.setattr(backends, "in_use", {})
    backends.load_backend.cache_clear()
    with caplog.at_level(logging.WARNING, "kgdgl"):
        assert [backends.backend("cuda"), backends.backend("cuda:1")] == ["reference"] * 2
    assert len(caplog.records) == 1 and "nvcc" in caplog.text


@pytest.mark.cuda_only
@pytest.mark.parametrize("k", [1, 2, 3, 8, 17, 31, 32, 33, 64, 100])
def test_samples_equal_the_cpus_bit_for_bit(device, k):
    degrees = torch.tensor([0, 1, k - 1, k, k + 1, 2 * k, 3000]).repeat_interleave(2)
    offsets = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
    pairs = torch.arange(2 * int(offsets[-1]), dtype=torch.int32).view(-1, 2)
    nodes, ends = torch.randint(-1, 7, (67,)), line_ends(torch.rand(len(pairs)) ** 9 + 1e-30, offsets[::2])

    def drawn(where):
        rows = Rows(offsets.to(where), pairs.to(where), None)
        for pool in Pool(rows, (0, 1)), Pool(rows, (0, 2), ends.to(where)):
            yield from pool.fixed(
                nodes[: 67 if pool.ends is None else 9].to(where), k, -(2**62) + k, torch.int64
            )

    expected, found = on_cpu("baseline", list, drawn("cpu")), drawn(device)
    assert [part.tolist() for part in found] == [part.tolist() for part in expected]


@pytest.mark.cuda_only
@pytest.mark.parametrize("binary", [False, True])
def test_rows_longer_than_the_marks_in_shared_memory(device, binary):
    columns = 2**17 + 1031
    values = torch.tensor([0, 31, 2**17 - 1, 2**17, columns - 1], dtype=torch.int32)
    scores, answers = torch.randn(2, columns), torch.tensor([2**17 + 5, 31], dtype=torch.int32)
    scores[:, values] = 9

    def run(where):
        known = Known(*(part.to(where) for part in (torch.tensor([0, 1]), torch.tensor([5, 4]), values)))
        logits, own = scores.to(where, copy=True), answers.to(where)
        ranks = filtered_ranks(logits, own, known)
        losses = loss_gradient(logits, None, None, own, *spread(known), logits[:, 7].clone(), binary, 0.1)
        return [part.cpu() for part in (ranks, *losses, logits * columns)]

    torch.testing.assert_close(run(device), on_cpu("reference", run, "cpu"), rtol=1e-4, atol=1e-5)
