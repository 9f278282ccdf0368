from itertools import pairwise

import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.training.batches import Batches
from kgdgl.training.schedule import UNLIMITED, Schedule


def test_the_rate_is_flat_then_falls_to_zero():
    schedule = Schedule.of(8, decays=True)
    assert [schedule.rate(step) for step in range(9)] == [1, 1, 1, 1, 1, 0.75, 0.5, 0.25, 0]


def test_a_constant_schedule_stays_flat_and_closes_at_once():
    schedule = Schedule.of(8, decays=False)
    assert {schedule.rate(step) for step in range(8)} == {1}
    schedule.close(4)
    assert schedule.total == 4


@given(st.lists(st.integers(1, 40), min_size=1, max_size=30))
def test_however_the_end_moves_the_rate_never_rises_and_reaches_zero(steps_left):
    schedule, rates = Schedule.of(UNLIMITED, decays=True), []
    for step, left in enumerate(steps_left):
        schedule.resize(step, step + left + 1)
        rates.append(schedule.rate(step))
    rates += [schedule.rate(step) for step in range(len(steps_left), schedule.total + 1)]
    assert all(later <= earlier + 1e-12 for earlier, later in pairwise(rates))
    assert rates[-1] == 0


@given(st.integers(1, 200), st.integers(1, 64))
def test_an_epoch_has_each_example_once_in_even_batches(examples, size):
    batches = Batches(examples, size, 0, torch.device("cpu"))
    epoch = [batches.rows(step) for step in range(batches.per_epoch)]
    assert sorted(torch.cat(epoch).tolist()) == list(range(examples))
    assert max(map(len, epoch)) <= min(size, min(map(len, epoch)) + 1)


def test_each_epoch_has_its_own_order():
    batches = Batches(50, 50, 0, torch.device("cpu"))
    assert not torch.equal(batches.rows(0), batches.rows(1))
