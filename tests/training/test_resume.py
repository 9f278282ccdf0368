import errno
import os
import signal
import subprocess
import sys

import pytest
import torch

from kgdgl import InputError
from tests.training.toy import Toy, at_step, flat, reopened, snapshot, watched


def interrupted(out, step, number=signal.SIGINT, overwrite=False, **options):
    with pytest.raises(KeyboardInterrupt):
        task = watched(at_step(step, lambda loss: signal.raise_signal(number) or loss))
        task(**options).fit(out=out, overwrite=overwrite)


def test_a_run_killed_at_twenty_random_moments_resumes_to_the_same_weights(tmp_path, pytestconfig):
    command = [sys.executable, "-m", "tests.training.kills", tmp_path]
    subprocess.run(command, check=True, cwd=pytestconfig.rootpath, timeout=300)


@pytest.mark.parametrize("step", [1, 8, 20])
def test_ctrl_c_saves_first_and_no_step_is_repeated(tmp_path, step):
    interrupted(tmp_path, step)
    steps = []
    resumed = watched(lambda loss: steps.append(1) or loss)().fit(out=tmp_path, resume=True)
    whole = Toy().fit()
    assert len(steps) <= 20 - step
    assert torch.equal(flat(resumed), flat(whole))
    assert [row["loss"] for row in resumed.history] == [row["loss"] for row in whole.history]


def test_sigterm_reaches_the_callers_handler_after_the_save(tmp_path):
    saved = []
    found = signal.signal(signal.SIGTERM, lambda *_: saved.append((tmp_path / "checkpoint.json").exists()))
    try:
        interrupted(tmp_path, 1, signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, found)
    assert saved == [True]


def test_trials_are_not_run_again(tmp_path):
    interrupted(tmp_path, 20 + 3, tune=True)
    steps = []
    model = watched(lambda loss: steps.append(1) or loss)(tune=True).fit(out=tmp_path, resume=True)
    assert len(steps) <= 17 and model.options.lr == 0.04


def test_resuming_a_finished_run_changes_nothing(tmp_path):
    first = Toy().fit(out=tmp_path)
    before = snapshot(tmp_path)
    assert Toy().fit(out=tmp_path, resume=True).metrics == first.metrics
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("finished", [False, True])
def test_resuming_on_other_data_or_options_is_refused(tmp_path, finished):
    Toy().fit(out=tmp_path) if finished else interrupted(tmp_path, 7)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="other data"):
        Toy().fit(seed=1, out=tmp_path, resume=True)
    with pytest.raises(InputError, match="epochs unset, not 9"):
        Toy(epochs=9).fit(out=tmp_path, resume=True)
    assert snapshot(tmp_path) == before


def test_an_existing_folder_is_refused_before_any_work(tmp_path):
    interrupted(tmp_path, 7)
    with pytest.raises(InputError, match=r"already exists.*--resume"):
        Toy().fit(seed="unreadable", out=tmp_path)


def test_an_interrupted_overwrite_leaves_the_old_model_and_can_be_resumed(tmp_path):
    old = Toy().fit(out=tmp_path)
    interrupted(tmp_path, 7, overwrite=True, seed=5)
    assert torch.equal(flat(reopened(tmp_path)), flat(old))
    Toy(seed=5).fit(out=tmp_path, resume=True)
    assert torch.equal(flat(reopened(tmp_path)), flat(Toy(seed=5).fit()))


def test_a_second_run_on_the_same_folder_is_refused(tmp_path):
    def intrude(loss):
        with pytest.raises(InputError, match="Another run"):
            Toy(seed=1).fit(out=tmp_path, overwrite=True)
        return loss

    watched(at_step(7, intrude))().fit(out=tmp_path)
    assert torch.equal(flat(reopened(tmp_path)), flat(Toy().fit()))


def test_a_disk_that_fills_at_any_write_leaves_a_whole_model(tmp_path, monkeypatch):
    old, new = Toy().fit(), Toy(seed=1, epochs=1).fit()
    outcomes = []
    while "finished" not in outcomes:
        out, room = tmp_path / str(len(outcomes)), iter(range(len(outcomes)))
        old.save(out)

        def fsync(descriptor, room=room):
            if next(room, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            try:
                Toy(seed=1, epochs=1).fit(out=out, overwrite=True)
                outcomes.append("finished")
            except OSError:
                outcomes.append(reopened(out).metrics)
    assert outcomes[:-2] == [old.metrics] * (len(outcomes) - 2) and outcomes[-2] == new.metrics
