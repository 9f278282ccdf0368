import pytest
import torch

from kgdgl.ops.dropping import dropped


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [(0, 3), (1,), (3, 1111)])
def test_it_drops_the_places_that_the_reference_does(device, dtype, shape):
    values = torch.randn(shape).to(dtype).t()
    expected = dropped(values.double(), 0.3, 7).to(dtype)
    torch.testing.assert_close(dropped(values.to(device), 0.3, 7).cpu(), expected)


def test_places_drop_at_the_rate_asked_and_independently(device):
    first, second = (dropped(torch.ones(40, 1024, device=device), 0.3, seed).cpu() for seed in (1, 2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert first.mean() == pytest.approx(1, abs=0.015)
    for other in second, first.roll(1, 0), first.roll(1, 1):
        assert (first * other).mean() == pytest.approx(1, abs=0.025)


def test_the_gradient_passes_where_the_value_did(device):
    values = torch.ones(2000, device=device, requires_grad=True)
    out = dropped(values, 0.5, 3)
    out.sum().backward()
    assert torch.equal(values.grad, out)


def test_opcheck(device):
    values = torch.randn(3, 5, device=device, requires_grad=True)
    torch.library.opcheck(torch.ops.kgdgl.dropped.default, (values, 0.5, 1))
