import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.errors import InputError
from kgdgl.ops import circular_correlation


def by_definition(a, b):
    steps = torch.arange(a.shape[-1], device=a.device)
    return (a.double()[..., None, :] * b.double()[..., (steps + steps[:, None]) % len(steps)]).sum(-1)


def assert_matches(a, b, tolerance=1e-5):
    inputs = [a.requires_grad_(), b.requires_grad_()]
    ours, wanted = circular_correlation(a, b), by_definition(a, b)
    grad = torch.randn_like(ours)
    results = [[out, *torch.autograd.grad(out, inputs, grad.to(out.dtype))] for out in (ours, wanted)]
    for got, exact in zip(*results, strict=True):
        assert got.shape == exact.shape
        assert (got - exact).double().norm() <= tolerance * exact.double().norm()


@given(rows=st.integers(0, 35), dim=st.integers(1, 70))
def test_any_width_matches_the_definition(device, rows, dim):
    assert_matches(torch.randn(dim, rows).to(device).T, torch.randn(rows, dim).to(device))


@pytest.mark.parametrize("dim", [1, 2, 100, 128, 200, 257, 420])
def test_each_radix_and_the_padded_plan(device, dim):
    assert_matches(torch.randn(2, dim, device=device), torch.randn(2, dim, device=device))


@pytest.mark.parametrize(
    "shapes", [((), ()), ((), (19,)), ((3, 1), (7,)), ((1, 7), (3, 7)), ((2, 1, 3), (4, 1))]
)
def test_leading_dimensions_broadcast(device, shapes):
    assert_matches(*(torch.randn(*shape, 6, device=device) for shape in shapes))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision(device, dtype):
    assert_matches(*(torch.randn(3, 20).to(device, dtype) for _ in range(2)), tolerance=1e-2)


def test_rows_and_operands_of_very_different_size_do_not_blur_each_other(device):
    a, b = torch.randn(3, 32, device=device) * 1e6, torch.randn(3, 32, device=device) * 1e-6
    a[0], a[1] = torch.nan, a[1] * 1e9
    torch.testing.assert_close(
        circular_correlation(a, b)[2].double(), by_definition(a, b)[2], rtol=0, atol=1e-4
    )


@pytest.mark.large
def test_threads_share_many_rows(device):
    a, b = torch.randn(2, 3001, 24, device=device)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    out = circular_correlation(a, b)
    torch.set_num_threads(before)
    torch.testing.assert_close(out.double(), by_definition(a, b), rtol=0, atol=1e-4)


def test_second_derivatives_are_right():
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(2, 5), (5,)]]
    assert torch.autograd.gradgradcheck(circular_correlation, inputs)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (torch.ones(3), torch.ones(4)),
        (torch.ones(3), torch.ones(1)),
        (torch.ones(2, 3), torch.ones(4, 3)),
        (torch.ones(()), torch.ones(())),
        (torch.ones(3).long(), torch.ones(3).long()),
        (torch.ones(3), torch.ones(3, device="meta")),
    ],
)
def test_unusable_operands_are_refused(a, b):
    with pytest.raises(InputError):
        circular_correlation(a, b)


@pytest.mark.parametrize("reverse", [False, True])
def test_opcheck(device, reverse):
    a, b = (torch.randn(shape, device=device, requires_grad=True) for shape in [(3, 6), (6,)])
    torch.library.opcheck(torch.ops.kgdgl.circular_correlation.default, (a, b, reverse))
