import sys

import numpy as np
import pytest
import torch

from kgdgl import InputError
from tests.training.toy import Toy, flat, reopened, watched


def test_callbacks_hear_of_each_validation_but_no_trial_and_change_nothing():
    reports, options = [], {"epochs": 6, "validate_every": 2, "tune": True}
    model = Toy(**options).fit(callbacks=[reports.append, lambda report: 17])
    assert [report.epoch for report in reports] == [2, 4, 6]
    assert [report.row() for report in reports] == model.history
    assert max(report.metrics["fit"] for report in reports) == model.metrics["fit"]
    assert torch.equal(flat(model), flat(Toy(**options).fit()))


def test_true_stops_the_run_and_the_best_weights_are_saved(tmp_path):
    scores, weights, heard = iter([1.0, 3.0, 2.0]), [], []

    def score(module, _):
        weights.append(module.table.weight.clone())
        return next(scores)

    model = watched(on_validation=score)(epochs=9, validate_every=1)
    model.fit(out=tmp_path, callbacks=[lambda report: report.epoch == 3, heard.append])
    assert len(heard) == len(model.history) == 3
    assert torch.equal(reopened(tmp_path).module.table.weight, weights[1])


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_a_comparison_of_arrays_stops_a_run_and_a_number_does_not(kind):
    callbacks = [lambda report: kind(1), lambda report: kind(report.epoch) >= 2]
    assert len(Toy(validate_every=1).fit(callbacks=callbacks).history) == 2


def test_a_callbacks_exception_passes_through_and_the_run_resumes(tmp_path):
    def prune(report):
        if report.epoch == 3:
            raise LookupError

    options = {"validate_every": 1, "checkpoint_seconds": 0}
    with pytest.raises(LookupError):
        Toy(**options).fit(out=tmp_path, callbacks=prune)
    heard = []
    resumed = Toy(**options).fit(out=tmp_path, resume=True, callbacks=heard.append)
    assert [report.epoch for report in heard] == [3, 4]
    assert torch.equal(flat(resumed), flat(Toy(**options).fit()))


def test_what_cannot_watch_is_refused_before_training(tmp_path, monkeypatch):
    for callback in "stop", lambda trial, report: None:
        with pytest.raises(InputError, match="list of functions"):
            Toy().fit(callbacks=[callback])
    with pytest.raises(InputError, match="Give it to fit"):
        Toy(callbacks=[print])
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    with pytest.raises(InputError, match="pip install tensorboard"):
        Toy().fit(out=tmp_path / "run", tensorboard=tmp_path / "board")
    assert not list(tmp_path.iterdir())


def test_tensorboard_gets_the_curves_even_inside_the_models_folder(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    model = Toy(validate_every=1).fit(out=tmp_path, tensorboard=tmp_path / "board")
    events = EventAccumulator(str(tmp_path / "board")).Reload()
    for name in "loss", "fit":
        logged = {event.step: event.value for event in events.Scalars(f"main/{name}")}
        assert logged == pytest.approx({row["step"]: row[name] for row in model.history})
    with pytest.raises(InputError, match="another folder"):
        Toy().fit(tensorboard=tmp_path / "model.json")
