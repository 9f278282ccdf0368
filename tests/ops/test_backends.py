"""What the binding checks, and how it launches on a GPU."""

import importlib
from types import SimpleNamespace

import pytest
import torch

from kgdgl import InputError
from kgdgl.ops import backends


def sort_ids(host=backends._Host):
    return importlib.import_module("kgdgl._kernels_baseline").functions(host)["sort_ids"][1]


@pytest.mark.parametrize(
    "unfit", [torch.zeros(2).int(), torch.zeros(4).long()[::2], torch.zeros(2, device="meta").long()]
)
def test_a_tensor_of_another_type_layout_or_device_is_refused(unfit):
    with pytest.raises(InputError, match="sort_ids needs contiguous int64 on cpu"):
        sort_ids()(torch.tensor([1, 0]), 2, 8, None, unfit, torch.zeros(2).long())


def test_a_missing_argument_is_refused():
    with pytest.raises(RuntimeError, match="number of arguments"):
        sort_ids()(torch.tensor([1, 0]), 2)


@pytest.mark.parametrize(("current", "expected"), [(1, ["stream 1"]), (0, ["select 1", "stream 1"])])
def test_a_launch_takes_the_current_stream_and_selects_only_another_gpu(current, expected):
    calls, selected = [], [current]

    class Host(backends._Host):
        def current_device():
            return selected[-1]

        def current_stream(device):
            calls.append(f"stream {device}")
            return 0

        def on_device(device, function, arguments):
            calls.append(f"select {device}")
            selected.append(device)
            function(*arguments)

    def on_gpu(tensor):
        own = {name: getattr(tensor, name) for name in ("dtype", "is_contiguous", "data_ptr")}
        return SimpleNamespace(is_cpu=False, is_cuda=True, device="cuda:1", get_device=lambda: 1, **own)

    ids, ordered, order = torch.tensor([[7, 5], [0, 0], [0, 0]])
    sort_ids(Host)(on_gpu(ids), 2, 8, None, on_gpu(ordered), on_gpu(order))
    assert (calls, ordered.tolist()) == (expected, [5, 7])
