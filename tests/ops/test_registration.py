from types import SimpleNamespace

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from kgdgl.ops import registration
from kgdgl.ops.correlation import circular_correlation
from kgdgl.ops.grouping import grouped
from kgdgl.ops.loss import Targets, candidate_loss


@pytest.mark.filterwarnings("error::UserWarning")
def test_compile_does_not_trace_into_an_operator_called_eagerly():
    @torch.compiler.disable(recursive=False)
    def order_of(keys):
        return grouped(keys, keys, keys, 3).order

    compiled = torch.compile(lambda keys: order_of(keys) + 1, backend="eager")
    assert compiled(torch.tensor([2, 0, 1])).tolist() == [2, 3, 1]


def test_a_second_derivative_raises():
    queries = torch.randn(2, 3, requires_grad=True)
    loss = candidate_loss(queries, torch.randn(4, 3), queries[:, 0], Targets(torch.tensor([0, 1])))
    with pytest.raises(RuntimeError, match="second derivative"):
        torch.autograd.grad(loss, queries, create_graph=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forward_derivative_raises():
    vector = torch.randn(4)
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jacfwd(lambda first: circular_correlation(first, vector) + first)(vector)


def test_a_trace_and_a_vectorised_jacobian_see_the_operator():
    a, b, other = torch.randn(3, 2, 8)
    traced = make_fx(circular_correlation)(a, b)
    torch.testing.assert_close(traced(other, b), circular_correlation(other, b))
    jacobians = (
        torch.autograd.functional.jacobian(circular_correlation, (a, b), vectorize=way)
        for way in (True, False)
    )
    torch.testing.assert_close(*jacobians)


@pytest.mark.parametrize("name", ["_is_tracing", "_len_torch_dispatch_stack", "_functorch"])
def test_operators_do_without_a_private_name_of_torchs(monkeypatch, name):
    a, b = torch.randn(2, 8, requires_grad=True)
    expected = torch.autograd.grad(circular_correlation(a, b)[0], a)
    without = SimpleNamespace(**{key: value for key, value in vars(torch._C).items() if key != name})
    monkeypatch.setattr(registration, "torch", SimpleNamespace(**{**vars(torch), "_C": without}))
    assert not registration.is_plain(a)
    torch.testing.assert_close(torch.autograd.grad(circular_correlation(a, b)[0], a), expected)
