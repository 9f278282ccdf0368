"""Answers draw on the likes that fitting held out. Figures do not."""

import numpy as np
import pandas as pd
import pytest

import kgdgl
from tests.recommend.shop import GENRES, ITEMS, UNUSED, fit, genre, likes

LATE = [f"late{number}" for number in range(GENRES)]


def timed(*last):
    rows = pd.concat([likes().sample(frac=1, random_state=0), pd.DataFrame(last, columns=["user", "item"])])
    return rows.assign(time=range(len(rows)))


@pytest.mark.parametrize("options", [{}, {"architecture": "paper", "lr": 0.03}])
def test_users_whose_likes_were_all_held_out_get_their_own_genre(options, tmp_path):
    rows = timed(*((LATE[genre(item)], item) for item in ITEMS[: 4 * GENRES]))
    fit(options={"split": "time", **options}, interactions=rows).save(tmp_path)
    model = kgdgl.load(tmp_path, device="cpu")
    top = model.recommend(LATE, 3)
    assert top["item"].map(genre).tolist() == np.repeat(range(GENRES), 3).tolist()
    np.testing.assert_allclose(model.score(top[["user", "item"]])["score"], top["score"], atol=1e-5)
    assert model.metrics["users_without_history"] == GENRES
    assert model.evaluate() == model.metrics


def test_an_item_whose_likes_were_all_held_out_is_popular():
    hit, twin = UNUSED[0], "twin"
    rows = timed(*((f"fan{number}", hit) for number in range(40)))
    links = pd.DataFrame({"item": [*ITEMS, twin], "entity": [*ITEMS, hit]})
    model = fit(options={"split": "time"}, interactions=rows, links=links)
    assert model.recommend("nobody", 1, unknown="popular")["item"].item() == hit
    scores = model.score([("u0", hit), ("u0", twin)])["score"]
    assert scores[0] > scores[1] + 0.1
    assert model.recommend("fan0", 3)["item"].map(genre).tolist() == [genre(hit)] * 3


def test_a_users_own_held_out_files_stay_out():
    rows = likes()
    model = fit(interactions=rows[rows.index % 7 > 1], valid=rows[::7], test=rows[1::7])
    assert set(model.explain("u0", UNUSED[0]).query("kind == 'like'")["liked"]) == set(rows["item"][2:7])
