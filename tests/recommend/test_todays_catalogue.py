import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from kgdgl import InputError
from kgdgl.recommend.data.moment import Ageing, Moment
from kgdgl.recommend.data.telling_edges import most_telling
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.objective.word_penalties import word_penalties
from tests.recommend.shop import GENRES, ITEMS, SMALL, UNUSED, fit, genre, likes

SERIES = ["Dragon", "Robot", "Pirate", "Garden"]
NUMBERS = range(len(ITEMS))
#: The title alone tells who likes an item.
CATALOGUE = pd.DataFrame(
    {
        "SKU": ITEMS,
        "Product name": [f"The {SERIES[genre(item)]} of Place{item}" for item in ITEMS],
        "Author": [["Ann Lee", "Bo Wu", "Ann Lee, Cy Day"][n % 3] for n in NUMBERS],
        "Price": [f"${n * 7 % 47}.50" for n in NUMBERS],
        "In stock": True,
    }
)
NEW = pd.DataFrame({"sku": [f"n{n}" for n in range(GENRES)], "title": [f"{name}s return" for name in SERIES]})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    kgdgl.KGCN(**SMALL | {"epochs": 12}).fit(likes(), items=CATALOGUE, out=folder)
    return kgdgl.load(folder, device="cpu")


def served(model, **choice):
    return set(model.recommend("u0", 100, include_known=True, **choice)["item"])


def test_a_sequel_is_near_its_series_on_its_first_day(model):
    for item in UNUSED:
        assert {genre(name) for name in model.similar(item, 5)["entity"]} == {genre(item)}
    best = model.recommend(["u0", "u1", "u2", "u3"], 1, items=NEW)
    assert (best["item"].tolist(), best["item_title"].tolist()) == (
        NEW["sku"].tolist(),
        NEW["title"].tolist(),
    )
    assert {genre(name) for name in model.similar("n2", 5, items=[CATALOGUE, NEW])["entity"]} == {2}


def test_a_word_that_one_item_had_leads_to_that_item(model):
    sequel = pd.DataFrame({"item": ["new"], "title": ["Back to Placei5"]})
    assert model.similar("new", 1, items=[CATALOGUE, sequel])["entity"].tolist() == ["i5"]


def test_exactly_todays_items_are_served_and_known_ones_keep_their_scores(model):
    before = model.recommend("u0", 100, include_known=True).set_index("item")["score"]
    today = model.recommend("u0", 100, include_known=True, items=[CATALOGUE[5:20], NEW])
    assert set(today["item"]) == {*ITEMS[5:20], *NEW["sku"]}
    np.testing.assert_allclose(today.set_index("item")["score"][ITEMS[5:20]], before[ITEMS[5:20]], atol=1e-5)
    assert served(model, items=CATALOGUE[["SKU"]][:2]) == {"i0", "i1"}
    assert served(model) == set(ITEMS)


def test_a_new_item_suits_the_same_users_as_an_unused_one_with_the_same_row(model):
    twin = CATALOGUE[-1:].assign(SKU="twin", **{"Product name": "The Garden"})
    pairs = [(f"u{user}", item) for user in range(GENRES) for item in (ITEMS[-1], "twin")]
    unused, new = model.score(pairs, items=twin)["score"].to_numpy().reshape(-1, 2).T
    assert new.argmax() == genre(ITEMS[-1])
    np.testing.assert_allclose(new - new.mean(), unused - unused.mean(), atol=1e-4)


def test_a_new_item_does_not_share_the_fate_of_those_that_nobody_wanted(model):
    def scores(offset):
        today = model.with_items(NEW)
        today.module.unused_offset = torch.tensor(offset)
        return today.score([("u0", "n0"), ("u0", UNUSED[0])])["score"]

    assert (scores(-7.0) - scores(-2.0)).tolist() == pytest.approx([0, -5], abs=1e-4)
    assert (scores(3.0) - scores(1.0)).tolist() == pytest.approx([2, 2], abs=1e-4)


def test_a_word_of_few_well_liked_items_is_regularised_most(model):
    record = model._trained().record
    penalties = word_penalties(record, torch.device("cpu"))[len(ITEMS) :]
    own, series, author = (penalties[record.entities.id(name)] for name in ("placei5", "robot", "Bo Wu"))
    assert own > series > author == 1


def test_a_changed_row_changes_its_item(model):
    renamed = pd.DataFrame({"item": [UNUSED[0]], "title": ["Robot"]})
    before, after = (model.score([("u1", UNUSED[0])], items=items)["score"][0] for items in (None, renamed))
    assert after > before


def test_a_model_with_todays_items_can_be_saved(model, tmp_path):
    today = model.with_items(NEW.assign(colour=["red", "red", "blue", ""]))
    today.save(tmp_path)
    loaded = kgdgl.load(tmp_path, device="cpu")
    pd.testing.assert_frame_equal(loaded.recommend("u1"), today.recommend("u1"))
    assert served(loaded, where="colour=red") == {"n0", "n1"}
    assert "robot" in loaded.explain("u1", "n1").query("kind == 'path'")["entity"].tolist()


@pytest.mark.parametrize(
    "options", [{"hops": 2, "neighbors": 3}, {"hops": 0}, {"architecture": "paper"}], ids=str
)
def test_a_model_of_triples_takes_columns_named_like_its_relations(options):
    model = fit(kgdgl.KGNNLS, options | {"epochs": 1})
    today = pd.DataFrame({"item": ["i1", "i2", "new"], "Genre": ["", "", "g1"]})
    assert served(model, items=today) == {"i1", "i2", "new"}
    assert served(model, where={"genre": "g1"}) == set(ITEMS[1::GENRES])
    pairs = [("u1", "i1"), ("u2", "i7")]
    np.testing.assert_allclose(
        model.score(pairs, items=today)["score"], model.score(pairs)["score"], atol=1e-5
    )


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("author=cy day", lambda n: n % 3 == 2),
        (["Author=Bo Wu", "author=Cy Day"], lambda n: n % 3),
        ({"author": "Ann Lee", "price": "0 to 10"}, lambda n: n % 3 != 1 and n * 7 % 47 < 10),
        ({"price": 7.5}, lambda n: n == 1),
        ("in_stock=yes", lambda n: True),
        ("product name=The Robot of Placei1", lambda n: n == 1),
        ({"sku": ["i2", "i3"]}, lambda n: n in (2, 3)),
    ],
)
def test_where_filters_by_any_column(model, where, kept):
    assert served(model, where=where) == {ITEMS[n] for n in NUMBERS if kept(n)}


def test_todays_cells_come_before_those_of_training(model):
    today = pd.DataFrame({"sku": ITEMS[:4], "in stock": [True, False, True, True]})
    assert served(model, items=today, where=["in stock=true", "author=Ann Lee"]) == {"i0", "i2", "i3"}


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"where": "colour=red"}, "no column 'colour'.*'author'"),
        ({"where": "author=Bo Woo"}, "No item has 'Bo Woo'.*Bo Wu"),
        ({"where": "price<=5"}, "5 to 20"),
        ({"where": {"author": []}}, "no value for 'author'"),
        ({"where": "author"}, "column and a value"),
        ({"items": pd.DataFrame({"item": ["x", "y"]})}, "knows no item of today's"),
        ({"candidates": ["x"]}, "Unknown item 'x'"),
    ],
)
def test_a_choice_that_cannot_be_met_says_why(model, choice, message):
    with pytest.raises(InputError, match=message):
        model.recommend("u0", **choice)


def test_unknown_candidates_are_counted_and_passed_over(model, caplog):
    assert served(model, candidates=["i1", "gone", "lost", "i2"]) == {"i1", "i2"}
    assert "2 of 4 candidates" in caplog.text


def test_all_gives_every_items_neighbours(model):
    every = model.similar(k=3, all=True, where="author=Bo Wu")
    assert len(every) == 3 * len(ITEMS)
    for item in "i0", "i1":
        own, alone = every[every["item"] == item], model.similar(item, 3, where="author=Bo Wu")
        pd.testing.assert_frame_equal(own[alone.columns].reset_index(drop=True), alone, atol=1e-5)


@pytest.mark.parametrize(
    "text", [None, "i1\ni5\n", "item\ni1\ni5\n", "i1,One\ni5,Five\n", "sku,name\ni1,A\ni5,B\n"]
)
def test_a_bare_list_is_a_history(model, file, text):
    history, log = file(text) if text else ["i1", "i5"], [("zoe", "i1"), ("zoe", "i5")]
    found, expected = (model.recommend(history=each).drop(columns="user") for each in (history, log))
    pd.testing.assert_frame_equal(found, expected)


def test_explain_speaks_of_the_history_that_it_is_given(model):
    reasons = model.explain(item="i9", history=["i1", "i5"])
    assert set(reasons.query("kind == 'like'")["liked"]) == {"i1", "i5"}
    log = [("al", "i2"), ("zoe", "i1"), ("zoe", "i5")]
    pd.testing.assert_frame_equal(model.explain("zoe", "i9", history=log), reasons)
    with pytest.raises(InputError, match="has 2 users"):
        model.explain(item="i9", history=log)


def test_common_values_do_not_crowd_out_the_author():
    random = np.random.default_rng(0)
    books = pd.DataFrame({f"trait{n}": random.choice(list("abc"), len(ITEMS)) for n in range(11)})
    books = books.assign(item=ITEMS, author=[f"a{n % 8}" for n in NUMBERS])
    model = kgdgl.KGCN(**SMALL | {"epochs": 1}).fit(likes(), items=books)
    for item in ITEMS[::8]:
        assert "a0" in model.explain("u0", item)["entity"].tolist()


def test_one_relation_does_not_take_every_place():
    edges = torch.tensor([[0, 0, node] for node in range(1, 11)] + [[0, 1, 11], [1, 0, 1]])
    kept = most_telling(edges, torch.tensor([0] + [5] * 10 + [200]), 1000, 8)
    assert kept[-2:].all() and kept.sum() == 9


def test_a_list_of_ids_is_a_catalogue_but_a_missing_file_is_not(model):
    assert served(model, items=["i1", "i2"]) == {"i1", "i2"}
    with pytest.raises(InputError, match="does not exist"):
        served(model, items=["today.csv"])


def test_a_history_may_give_titles_or_nothing(model):
    titled = model.recommend(history=[CATALOGUE["Product name"][1], "i5"])
    pd.testing.assert_frame_equal(titled, model.recommend(history=["i1", "i5"]))
    nobody = model.recommend(history=[], unknown="popular")
    assert nobody["item"].tolist() == model.recommend("stranger", unknown="popular")["item"].tolist()


def test_new_rows_without_a_header_are_read_like_the_old_ones(file):
    rows = (f"{item}::{SERIES[genre(item)]} Place{item} (1995)::g{n % 3}|h\n" for n, item in enumerate(ITEMS))
    old, new = file("".join(rows), "movies.dat"), file("new::Robot 2 (1999)::g1\n", "new.dat")
    model = kgdgl.KGCN(**SMALL | {"epochs": 1}).fit(likes(), items=old)
    for items in new, [old, new]:
        assert set(model.explain("u0", "new", items=items)["entity"].dropna()) == {"robot", "g1"}


def sales():
    """The likes over 100 days, and again in the next 100. Half the items are launched late, and sell fast."""
    rows = likes().assign(time=lambda rows: np.random.default_rng(0).uniform(0, 100, len(rows)))
    late = rows["item"].isin(ITEMS[: len(ITEMS) // 2])
    rows["time"] = rows["time"].where(~late, 150 + rows["time"] / 2)
    return pd.concat([rows, rows[~late].assign(time=lambda rows: rows["time"] + 100)])


@pytest.mark.parametrize("repeats", [False, True])
def test_new_items_are_served_in_time_though_they_have_not_sold(repeats, tmp_path):
    model = kgdgl.KGCN(**SMALL | {"epochs": 3}, repeats=repeats).fit(sales(), items=CATALOGUE)
    model.with_items([CATALOGUE, NEW]).save(tmp_path / "today")
    today = kgdgl.load(tmp_path / "today", device="cpu")
    before, after = (
        each.recommend("u0", 99, include_known=True).set_index("item") for each in (model, today)
    )
    np.testing.assert_allclose(after["score"][before.index], before["score"], atol=1e-4)
    assert after.loc["n0", "rank"] < after.loc[UNUSED[0], "rank"]
    assert set(after.index[after["known"]]) == set(likes().query("user == 'u0'")["item"])
    assert today.score([("u0", "n0")])["score"][0] == pytest.approx(after.loc["n0", "score"], abs=1e-4)
    assert ("n1" in set(today.recommend(history=["n1", "n1"], k=99)["item"])) == repeats


def test_a_new_item_is_taken_to_sell_as_the_latest_launches_do():
    rows, times = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (2, 1)]), np.array([0.0, 100, 100, 100, 100])
    moment = Moment.ending(Timeline.of(rows, times, None, 3, 3), Ageing(5, 0, 50), repeats=False)
    assert [*moment.trend.tolist(), moment.launch] == pytest.approx([1, 3, 0, 3], abs=1e-3)


def test_a_catalogue_that_cannot_do_what_it_seems_to_says_so(model, caplog):
    with caplog.at_level("INFO", "kgdgl"), pytest.raises(InputError, match="Only 'n0' is on offer"):
        model.similar("n0", items=NEW[:1].assign(writer="Bo Wu", price=5))
    assert "no column 'writer', which" in caplog.text
