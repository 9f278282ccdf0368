from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from kgdgl.ops.isolation import isolated


def results():
    ids, generator = torch.arange(1, 3000), torch.Generator().manual_seed(0)
    return [
        *(torch.zeros(2), torch.tensor([0.5]), torch.full((2,), 0.5), torch.arange(0.0, 2), ids),
        *(ids / 7, ids * 0.1, ids.log(), torch.where(ids > 3, 0.5, 1.0), torch.ones(2, 2) @ torch.eye(2)),
        *(ids.double(), ids.to(torch.float64), torch.tensor(np.ones(2)), torch.cat([ids.double()])),
        *(torch.rand(3, generator=generator), torch.ones(1, requires_grad=True) * 2),
    ]


def test_the_hosts_settings_change_no_result(host):
    expected = results()
    with host(), isolated(), isolated():
        found = results()
    for one, other in zip(found, expected, strict=True):
        torch.testing.assert_close(one, other, rtol=0, atol=0)
        assert (one.requires_grad, one.is_inference()) == (other.requires_grad, False)


@pytest.mark.parametrize("host", ["float64"], indirect=True)
def test_the_host_keeps_its_default_type(host):
    with host(), ThreadPoolExecutor() as pool:
        with isolated():
            assert pool.submit(torch.zeros, 1).result().dtype == torch.float64
        assert torch.zeros(1).dtype == torch.float64
