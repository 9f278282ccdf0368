import numpy as np
import pytest

from kgdgl.answers.intervals import mean_interval


def test_a_share_of_successes_gets_wilsons_interval():
    assert mean_interval(np.arange(20) < 17, np.ones(20)) == pytest.approx([0.6396, 0.9476], abs=1e-4)
    assert mean_interval(np.ones(10), np.ones(10)) == pytest.approx([0.7225, 1], abs=1e-4)


def test_values_that_go_together_count_once():
    right = np.arange(20) < 17
    assert mean_interval(2 * right, np.full(20, 2)) == pytest.approx(mean_interval(right, np.ones(20)))


@pytest.mark.parametrize("units", [15, 300])
def test_the_true_mean_reciprocal_rank_is_covered_19_times_in_20(units):
    ranks = np.random.default_rng(0).geometric(0.1, (1000, units))
    truth = -0.1 * np.log(0.1) / 0.9
    covered = [low < truth < high for low, high in (mean_interval(1 / row, np.ones(units)) for row in ranks)]
    assert 0.93 < np.mean(covered) < 0.985
