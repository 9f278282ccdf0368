import pytest
import torch

from kgdgl.sampling.negatives import NegativeSampler


def test_the_correction_makes_sums_unbiased():
    sampler, values = NegativeSampler(torch.arange(50.0) ** 3, 8), torch.rand(50)
    draws = [sampler.draw() for _ in range(2000)]
    estimates = torch.stack([(values[ids] * correction.exp()).sum() for ids, correction in draws])
    assert estimates.mean().item() == pytest.approx(values.sum().item(), rel=0.02)
    assert all((ids.diff() >= 0).all() for ids, _ in draws)


def test_few_ids_are_all_taken():
    ids, correction = NegativeSampler(torch.tensor([5, 0, 1]), 10).draw()
    assert ids.tolist() == [0, 1, 2] and not correction.any()
