"""Asking by title, answers that say what is known, and a report without idle options."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import kgdgl
from kgdgl.recommend.options import KGNNLSOptions
from tests.recommend.shop import ITEMS, SMALL, likes

TITLES = {"i1": "Godfather, The", "i2": "Twin", "i3": "Twin", "i5": "Star Wars", "i6": "emma"}
CATALOGUE = pd.DataFrame({"item": ITEMS, "title": [TITLES.get(item, f"Film {item}") for item in ITEMS]})


@pytest.fixture(scope="module")
def model():
    return kgdgl.KGCN(**SMALL | {"epochs": 1}).fit(likes(), items=CATALOGUE)


def test_titles_give_the_answers_that_names_do(model, file):
    def answers(first, second, third):
        listed, pairs = f"{first}\n{second}\n", f'u0,"{first}"\nu0,{second}\n'
        return [
            model.score([("u0", first), ("u1", "i2")]),
            model.score(file(pairs)),
            model.recommend(history=[first, "i9", "i1"]),
            model.recommend(history=file(listed)),
            model.recommend(history=file(f"{first}\n")),
            model.recommend(history=file(pairs)),
            model.recommend(history=pd.DataFrame({"title": [first, second], "stars": [5, 1]})),
            model.recommend("u0", 99, exclude=[first]),
            model.recommend("u0", 99, exclude=file(listed)),
            model.recommend(["u0", "u2"], 99, exclude=file(pairs)),
            model.recommend("u0", candidates=file(listed)),
            model.similar(second),
            model.similar(third),
            model.explain(item=first, history=[second]),
            pd.json_normalize(model.evaluate(file(pairs))),
        ]

    names = "i1", "i5", "i6"
    for found, expected in zip(answers(*map(TITLES.get, names)), answers(*names), strict=True):
        assert_frame_equal(found, expected)


def test_a_title_beside_its_item_is_not_a_second_item(model, file):
    found = model.recommend(["u0", "u2"], 99, exclude=file("i5,Star Wars\ni9,Film i9\n"))
    assert_frame_equal(found, model.recommend(["u0", "u2"], 99, exclude=["i5", "i9"]))


@pytest.mark.parametrize("keyword", ["history", "exclude", "candidates"])
def test_a_shared_title_is_not_passed_over(model, keyword):
    with pytest.raises(kgdgl.InputError, match="title of 'i2', 'i3'"):
        model.recommend(**{keyword: ["i5", "Twin"]})


@pytest.mark.parametrize("asked", [{"users": ["u0", "nobody", "u1"]}, {"history": ["i5", "i9"]}])
def test_the_known_rows_are_those_that_are_otherwise_left_out(model, asked):
    asked = asked | {"k": 99, "unknown": "popular", "candidates": ITEMS[3:], "exclude": [("u1", "i8")]}
    marked, new = model.recommend(**asked, include_known=True), model.recommend(**asked)
    assert marked["known"].any() and "known" not in new
    assert (
        marked[~marked["known"]][["user", "item"]].to_numpy().tolist() == new.iloc[:, :2].to_numpy().tolist()
    )


@pytest.mark.parametrize(
    ("given", "idle"),
    [
        ({}, set()),
        ({"ls_weight": 0}, {"ls_hops"}),
        ({"hops": 0}, {"neighbors", "scoring", "ls_weight", "ls_hops"}),
        ({"preset": "paper"}, {"temperature", "graph_prior", "cold_share"}),
    ],
)
def test_options_without_an_effect_are_idle(given, idle):
    options = KGNNLSOptions.build(given | {"min_rating": 3, "event_weights": "view=1"})
    assert options.idle() & vars(options).keys() == idle | {"checkpoint_seconds", "shard"}
