from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kgdgl
from kgdgl import InputError, Interactions
from kgdgl.recommend.data.feedback import USUAL
from kgdgl.recommend.options import InteractionOptions


@pytest.fixture
def weights(file):
    """The weight of each row of a log, whose rows are parted by spaces."""
    return lambda log, **options: (
        Interactions.read(file(log.replace(" ", "\n"))).strengths(InteractionOptions(**options)).tolist()
    )


def rated(ratings):
    return "user,item,rating " + " ".join(f"u,i{n},{rating}" for n, rating in enumerate(ratings))


@pytest.mark.parametrize(
    ("dislikes", "likes"),
    [
        ([1, 2], [3, 5]),
        ([0.5, 2.5], [3, 5]),
        ([2], [4]),
        ([], [4, 5]),
        ([], [1, 1]),
        ([1, 5], [6, 10]),
        ([0, 49], [50, 80, 100]),
        ([-10, -0.5], [0, 10]),
        ([0], [1]),
        ([1], ["", "NA", 5]),
    ],
)
def test_ratings_below_the_middle_of_the_scale_are_not_likes(weights, caplog, dislikes, likes):
    assert weights(rated(dislikes + likes)) == [0] * len(dislikes) + [1] * len(likes)
    assert ("are not likes. Change that with --min-rating" in caplog.text) == bool(dislikes)


def test_min_rating_overrides_the_middle(weights):
    assert weights(rated([1, 3, 5]), min_rating=1) == [1, 1, 1]
    assert weights(rated([1, 3, 5]), min_rating=4) == [0, 0, 1]


@pytest.mark.parametrize("log", [rated([1, 4, 5, 99]), "u,a,3 u,b,13883 u,c,9000"])
def test_numbers_that_fit_no_scale_get_a_question(weights, log):
    with pytest.raises(InputError, match=r"no usual scale.*--min-rating.*weight"):
        weights(log)


def test_a_genre_rated_low_is_not_recommended_in_training_or_from_a_history():
    random, items = np.random.default_rng(0), np.arange(80)
    rows = [
        (f"u{user}", item, 5 if item % 2 == user % 2 else 1)
        for user in range(60)
        for item in random.permutation(items)[:20]
    ]
    model = kgdgl.KGCN(dim=16, epochs=6, device="cpu").fit(
        pd.DataFrame(rows, columns=["user", "item", "rating"]),
        items=pd.DataFrame({"item": items, "genre": [f"g{item % 2}" for item in items]}),
    )
    top = model.recommend(k=5)
    assert (top["item"].astype(int) % 2 == top["user"].str[1:].astype(int) % 2).mean() > 0.95
    with pytest.raises(InputError, match="no like"):  # alone, this 1 could be the top of its scale
        model.recommend(history=pd.DataFrame({"user": ["new"], "item": [3], "rating": [1]}))


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("user,item,event u,a,view u,a,dislike u,b,view v,a,view", [0, 0, 1, 1]),
        ("user,item,event u,a,buy u,a,return u,a,view", [0, 0, 1]),
        ("user,item,event u,a,view u,a,impression", [1, 0]),
        ("user,item,event,time u,a,dislike,2 u,a,view,1 u,b,view,4 u,b,dislike,3", [0, 0, 1, 0]),
        ("user,item,rating u,a,5 u,a,1 u,b,1 u,b,5", [0, 0, 0, 1]),
        ("user,item,liked u,a,yes u,a,no", [0, 0]),
        ("user,item,clicked u,a,1 u,a,0", [1, 0]),
        ("user,item,count u,a,2 u,a,-2", [0, 0]),
        ("StockCode,Quantity,CustomerID a1,6,7 a2,3,7 a2,-3,7 a3,-1,7 a4,0,7", [1, 0, 0, 0, 0]),
        ("user,item,event,qty u,a,view, u,b,view,0 u,c,buy,2", [1, 1, 5]),
    ],
)
def test_a_dislike_or_a_return_cancels_what_came_before_it(weights, log, expected):
    assert weights(log) == expected


def test_an_unknown_event_is_refused_with_the_option_to_complete(weights):
    log = "user,item,event u,a,view u,a,downvote u,b,not_liked u,c,order_failed u,d,Add-To-Cart"
    with pytest.raises(InputError, match=r"line 3.*--event-weights 'view=2,downvote=\?,not_liked=\?,order_f"):
        weights(log, event_weights="view=2")
    assert weights(log, event_weights="downvote=cancel,not_liked=0,order_failed=1") == [0, 0, 0, 1, 3]


def test_event_weights_leave_a_column_of_weights_in_force(weights):
    log = "user,item,event,count u,a,buy,7 u,b,hum,3"
    assert weights(log, event_weights="hum=2") == [7, 6]


def test_the_manual_lists_every_known_event():
    manual = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
    assert [name for name in USUAL if f"`{name}`" not in manual.replace("_", "")] == []
