import copy

import pytest
import torch
from torch import nn

from kgdgl.nn.batch_norm import normalised_and_activated


@pytest.mark.parametrize("shape", [(3, 1), (128, 16), (300, 37)])
def test_the_fused_norm_and_tanh_are_torchs_even_far_from_zero(device, shape):
    ours, values = nn.BatchNorm1d(shape[1]).to(device), (100 + torch.randn(shape)).to(device).requires_grad_()
    for weight in ours.parameters():
        nn.init.normal_(weight)
    theirs, pull = copy.deepcopy(ours).double(), torch.randn_like(values)

    def results(norm, out):
        grads = torch.autograd.grad(out, [values, *norm.parameters()], pull.to(out.dtype))
        return [each.double() for each in (out, *grads, *norm.buffers())]

    found = results(ours, normalised_and_activated(ours, values, None, torch.tanh))
    torch.testing.assert_close(found, results(theirs, theirs(values.double()).tanh()), atol=5e-3, rtol=1e-3)


def test_a_hook_on_the_norm_still_runs():
    norm = nn.BatchNorm1d(2)
    norm.register_forward_hook(lambda *call: 0 * call[2])
    assert not normalised_and_activated(norm, torch.randn(5, 2), None, torch.tanh).any()
