import logging
import math
import time

import pytest
import torch

from kgdgl import InputError
from kgdgl.training.adam_optimizer import Adam
from tests.training.toy import Toy, ToyObjective, at_step, flat, reopened, watched


@pytest.fixture
def rates(monkeypatch):
    """The learning rate of each step, as a share of the peak."""
    seen, step = [], Adam.step
    monkeypatch.setattr(Adam, "step", lambda self, rate: (seen.append(rate), step(self, rate)))
    return seen


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a test moves it."""
    now = [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def spend(seconds, result):
        now[0] += seconds
        return result

    return spend


def test_the_seed_alone_decides_the_result():
    first = Toy().fit()
    torch.manual_seed(99)
    assert torch.equal(flat(first), flat(Toy().fit()))
    assert not torch.equal(flat(first), flat(Toy(seed=1).fit()))
    assert first.history[-1]["valid"] > first.history[0]["valid"]


def test_fit_leaves_the_callers_random_state_threads_and_gradient_mode():
    state, threads, seen = torch.get_rng_state(), torch.get_num_threads(), set()
    with torch.no_grad():
        watched(lambda loss: seen.add(torch.get_num_threads()) or loss)(threads=threads + 1).fit()
        assert not torch.is_grad_enabled()
    assert seen == {threads + 1}
    assert torch.equal(state, torch.get_rng_state()) and torch.get_num_threads() == threads


def test_the_best_weights_are_kept_not_the_last():
    scores, tables = iter([1, 3, 2, 0]), []
    model = watched(
        on_validation=lambda module, _: tables.append(module.table.weight.clone()) or next(scores)
    )()
    assert torch.equal(model.fit().module.table.weight, tables[1])


def test_without_validation_data_the_last_weights_are_kept():
    tables = []
    model = watched(on_validation=lambda module, _: tables.append(module.table.weight.clone()))(patience=1)
    assert torch.equal(model.fit().module.table.weight, tables[3])


def test_a_plateau_leads_to_a_short_decay_then_a_stop(rates):
    watched(on_validation=lambda *_: 0.5)(epochs=100, patience=3).fit()
    assert rates == pytest.approx([1] * 21 + [0.8, 0.6, 0.4, 0.2])


def test_costly_validation_happens_less_often(monkeypatch):
    monkeypatch.setattr(ToyObjective, "validation_cost", 0.3)
    assert [row["epoch"] for row in Toy(epochs=10).fit().history] == [3, 6, 9, 10]


@pytest.mark.parametrize("later_step_seconds", [0.02, 0.05, 0.2])
def test_a_budget_is_used_and_kept_and_the_decay_completes_if_the_speed_changes(
    clock, rates, later_step_seconds
):
    def step(loss):
        return clock(0.05 if time.monotonic() < 120 else later_step_seconds, loss)

    model = watched(step, lambda _, score: clock(0.2, score))(max_minutes=0.5, tune=True).fit()
    assert 27 < time.monotonic() - 100 <= 30
    assert rates[-1] < 0.1
    assert 0.2 * len(model.history) < 0.15 * 30


def test_a_slow_first_step_does_not_end_the_run(clock, rates, monkeypatch):
    monkeypatch.setattr(ToyObjective, "validation_cost", 1.0)
    watched(lambda loss: clock(0.05 if rates else 1.0, loss))(max_minutes=0.2).fit()
    assert 10 < time.monotonic() - 100 <= 12


def test_epochs_that_end_within_the_budget_are_not_stretched():
    assert torch.equal(flat(Toy(epochs=3, max_minutes=60).fit()), flat(Toy(epochs=3).fit()))


def test_trials_choose_an_option_that_is_saved(tmp_path):
    Toy(tune=True).fit(out=tmp_path)
    assert reopened(tmp_path).options.lr == 0.04


def test_a_nan_loss_stops_the_run_and_keeps_the_best_model(tmp_path, caplog):
    model = watched(at_step(13, lambda loss: loss * math.nan))(epochs=9).fit(out=tmp_path)
    assert "NaN" in caplog.text and len(model.history) == 2
    assert reopened(tmp_path).metrics["fit"] == max(row["valid"] for row in model.history)


def test_a_nan_loss_before_any_model_is_an_error_and_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="lower --lr"):
        watched(at_step(2, lambda loss: loss * math.nan))().fit(out=tmp_path / "runs" / "model")
    assert not list(tmp_path.iterdir())


def test_progress_tells_the_time_left(clock, caplog, capsys, monkeypatch):
    slow = watched(lambda loss: clock(1, loss))
    with caplog.at_level(logging.INFO, "kgdgl"):
        slow().fit()
        assert "50%: epoch 2.0 of 4.0" in caplog.text and "00:10 left" in caplog.text
        monkeypatch.setattr("sys.stderr.isatty", lambda: True)
        slow().fit()
    output = capsys.readouterr()
    assert "50% |" in output.err and "00:10 left" in output.err and not output.out


@pytest.mark.parametrize("device", ["gpu", "cuda:x", "cuda:999"])
def test_a_bad_device_is_refused(device):
    with pytest.raises(InputError, match="cuda"):
        Toy(device=device).fit()
