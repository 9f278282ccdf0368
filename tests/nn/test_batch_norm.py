import copy

import pytest
import torch
from torch import nn

from kgdgl.nn.batch_norm import normalised_and_activated


def results(norm, values, out, pull):
    grads = torch.autograd.grad(out, [values, *norm.parameters()], pull.to(out.dtype))
    return [each.double() for each in (out, *grads, *norm.buffers())]


def twins(width, device):
    ours = nn.BatchNorm1d(width).to(device)
    for weight in ours.parameters():
        nn.init.normal_(weight)
    return ours, copy.deepcopy(ours).double()


@pytest.mark.parametrize("shape", [(3, 1), (128, 16), (300, 37)])
def test_the_fused_norm_and_tanh_are_torchs_even_far_from_zero(device, shape):
    (ours, theirs), values = twins(shape[1], device), (100 + torch.randn(shape)).to(device).requires_grad_()
    out, pull = normalised_and_activated(ours, values, None, torch.tanh), torch.randn_like(values)
    wanted = results(theirs, values, theirs(values.double()).tanh(), pull)
    torch.testing.assert_close(results(ours, values, out, pull), wanted, atol=5e-3, rtol=1e-3)


@pytest.mark.parametrize("activation", [torch.tanh, torch.sigmoid])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 5e-2)])
def test_padding_counts_in_no_statistic(device, activation, dtype, tolerance):
    (ours, theirs), real = twins(37, device), torch.rand(200, device=device) < 0.7
    real[:70] = False  # more than a run of rows
    values = (torch.randn(200, 37, device=device) + 50 * ~real[:, None]).to(dtype).requires_grad_()
    out, pull = normalised_and_activated(ours, values, real, activation), torch.randn_like(values)[real]
    wanted = results(theirs, values, activation(theirs(values[real].double())), pull)
    assert out.dtype == dtype
    torch.testing.assert_close(results(ours, values, out[real], pull), wanted, atol=tolerance, rtol=tolerance)


def test_a_hook_on_the_norm_still_runs():
    norm = nn.BatchNorm1d(2)
    norm.register_forward_hook(lambda *call: 0 * call[2])
    assert not normalised_and_activated(norm, torch.randn(5, 2), None, torch.tanh).any()
