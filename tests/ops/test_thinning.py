import pytest
import torch

from kgdgl.doctor.comparisons import serving
from kgdgl.ops import backends
from kgdgl.ops.thinning import thin_messages


@pytest.mark.parametrize("hidden", [[], [4], [0, 2, 2, 5, 6]])
def test_a_hidden_edge_loses_both_its_messages(device, hidden):
    edges, some = torch.tensor(hidden, dtype=torch.int64, device=device), torch.tensor([13, 4, 4, 7, 1])
    wanted = torch.tensor([float(message % 7 not in hidden) for message in range(14)])
    assert thin_messages(edges, [], 7, 0.0, 0).cpu().equal(wanted)
    order, weights = torch.arange(14).flip(0).int(), torch.rand(5)
    block = [part.to(device) for part in (order, 13 - some.int(), weights)]
    assert thin_messages(edges, block, 7, 0.0, 0).cpu().equal(wanted[some] * weights)


def test_dropout_keeps_the_mean_and_follows_the_seed_alone(device):
    none = torch.empty(0, dtype=torch.int64)
    first, second = (thin_messages(none.to(device), [], 5000, 0.75, seed).cpu() for seed in (1, 2))
    assert first.unique().tolist() == [0, 4]
    assert [first.mean(), (first * second).mean()] == pytest.approx([1, 1], abs=0.1)
    with serving("cpu", backends.REFERENCE):
        assert thin_messages(none, [], 5000, 0.75, 1).equal(first)
