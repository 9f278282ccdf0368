"""Recommenders on logs with times, with and without repeats."""

import signal

import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.objective.history_loss import HistoryObjective
from kgdgl.store.tensors import weights_of
from tests.recommend.shop import GENRES, ITEMS, USERS, fit, likes

BRIEF = {"epochs": 2}
OLD_HIT, NEW_HIT = "old hit", "new hit"


def in_order(rows):
    return rows.assign(time=np.arange(len(rows))).reset_index(drop=True)


def log():
    """Everybody buys the old hit early on. Fewer buy the new one, late."""
    rows = in_order(likes().sample(frac=1, random_state=0))
    hits = [(f"u{user}", OLD_HIT, 2 * user + 0.5) for user in range(USERS)]
    hits += [(f"u{user}", NEW_HIT, 419.5 - 5 * user) for user in range(USERS * 2 // 3)]
    return pd.concat([rows, pd.DataFrame(hits, columns=rows.columns)]).sort_values("time", ignore_index=True)


def reorders():
    """Each user comes back four times for the first item that they bought."""
    return in_order(pd.concat([likes(), *[likes()[::7]] * 4]).sample(frac=1, random_state=0))


@pytest.fixture(scope="module")
def model():
    return fit(interactions=log())


@pytest.fixture(scope="module")
def repeating():
    return fit(options={"repeats": True}, interactions=reorders())


def test_times_split_the_log_unasked(model):
    parts = {name: part.merge(log())["time"] for name, part in model.split().items()}
    assert parts["train"].max() < parts["valid"].min() <= parts["valid"].max() < parts["test"].min()
    assert model.options.split == "time" and model.metrics["baseline"]["name"] == "recent bestsellers"


def test_unknown_users_get_recent_bestsellers_unless_times_are_left_unused(model):
    timeless = fit(options=BRIEF | {"split": "random"}, interactions=log())
    best = [each.recommend("nobody", 1, unknown="popular")["item"].item() for each in (model, timeless)]
    assert best == [NEW_HIT, OLD_HIT]


def test_guests_count_for_popularity_alone():
    guests = pd.DataFrame({"user": None, "item": "i3", "time": np.linspace(400, 419, 200)})
    model = fit(options=BRIEF, interactions=pd.concat([log(), guests]))
    assert model.recommend("nobody", 1, unknown="popular")["item"].item() == "i3"
    assert len(model.users) == USERS and model.summary["interactions"] == len(log())


def test_a_historys_recent_likes_weigh_more(model):
    def lead(*times):
        history = pd.DataFrame({"user": "new", "item": ["i0", "i1"], "time": times})
        scores = model.recommend(history=history, candidates=["i4", "i5"]).set_index("item")["score"]
        return scores["i4"] - scores["i5"]

    assert lead(418, 3) > lead(418, 418) > lead(3, 418)


def test_the_model_that_takes_the_test_knows_nothing_of_it(model):
    rows, cut = log(), model.split()["test"].merge(log())["time"].min()
    late = rows["time"] >= cut
    rows.loc[late, "time"] = rows.loc[late, "time"].to_numpy()[::-1] + 50
    other = fit(interactions=rows)
    assert other.metrics == model.metrics
    assert not other.recommend().equals(model.recommend())


def test_the_exported_test_is_taken_by_the_model_that_had_not_learnt_it(model):
    assert model.evaluate(model.split()["test"]) == model.metrics


def test_a_users_own_split_uses_times_only_if_it_follows_them():
    rows = log()
    for held, is_timed in (rows[-50:], True), (rows[::10], False):
        data = RecommendationData.read(rows.drop(held.index), valid=held)
        assert data.is_timed == is_timed


@pytest.mark.parametrize("which", ["model", "repeating"])
def test_a_saved_model_keeps_its_answers_and_its_figures(which, request, tmp_path):
    (model := request.getfixturevalue(which)).save(tmp_path)
    loaded = kgdgl.load(tmp_path, device="cpu")
    pd.testing.assert_frame_equal(loaded.recommend(), top := model.recommend())
    np.testing.assert_allclose(loaded.score(top[["user", "item"]])["score"], top["score"], atol=1e-4)
    assert loaded.evaluate() == model.metrics


def test_a_run_interrupted_while_catching_up_resumes_to_the_same_model(model, tmp_path, monkeypatch):
    loss = HistoryObjective.loss

    def interrupted(objective, *batch):
        if not len(objective.problem.exam.users):
            signal.raise_signal(signal.SIGINT)
        return loss(objective, *batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(HistoryObjective, "loss", interrupted)
        fit(interactions=log(), out=tmp_path)
    resumed = fit(interactions=log(), out=tmp_path, resume=True)
    torch.testing.assert_close(weights_of(resumed.module), weights_of(model.module), rtol=0, atol=0)
    assert resumed.metrics == model.metrics


def test_a_refresh_is_tested_on_what_came_after_the_earlier_model(model):
    later = pd.DataFrame(
        {"user": [f"u{user}" for user in range(GENRES)], "item": ITEMS[-GENRES:], "time": 430}
    )
    refreshed = fit(options=BRIEF, interactions=pd.concat([log(), later]), init_from=model)
    assert set(refreshed.split()["test"]["item"]) == set(later["item"])


def favourites(model):
    best = model.recommend(k=1).set_index("user")["item"]
    return (best == likes()[::7].set_index("user")["item"].loc[best.index]).mean()


def test_repeats_are_measured_and_recommended(repeating):
    assert favourites(repeating) > 0.8
    assert repeating.metrics["ndcg@10"] > 2 * repeating.metrics["baseline"]["ndcg@10"]
    assert repeating.metrics["own_counts"]["ndcg@10"] > 2 * repeating.metrics["baseline"]["ndcg@10"]
    bought = [f"i{number}" for number in (2, 6, 2, 10, 14, 2, 18, 22, 2, 26, 2)]
    assert repeating.recommend(history=bought, k=1)["item"].item() == "i2"


def test_repeats_need_no_times_and_may_start_from_a_model_without_them():
    rows = reorders().drop(columns="time")
    earlier = fit(options=BRIEF, interactions=rows)
    assert favourites(earlier) == 0
    assert favourites(fit(options=BRIEF | {"repeats": True}, interactions=rows, init_from=earlier)) > 0.8
