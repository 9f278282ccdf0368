"""What a user gets without asking for it."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import kgdgl
from tests.links.test_link_prediction import COLUMNS, QUICK, TEST, TRAIN, VALID

pytestmark = pytest.mark.usefixtures("brief_gate")
BRIEF = {**QUICK, "epochs": 2, "paths": None}
TUNING = {"dim": 8, "epochs": 8, "batch_size": 128, "paths": 0, "device": "cpu"}
TYPES = pd.DataFrame({"entity": [*set(TRAIN["head"]), *(f"club {n}" for n in range(10))]})
TYPES["type"] = np.where(TYPES["entity"].str.startswith("club"), "club", "member")


@pytest.fixture(scope="module")
def typed():
    titles = pd.DataFrame({"id": ["100", "in"], "title": ["Ann", "is in"]})
    features = pd.DataFrame({"entity": ["100", "101", "200"], "age": [30, 40, 70]})
    model = kgdgl.CompGCN(**BRIEF, target_relation="in", seed=5, edge_dropout=0.1)
    return model.fit(TRAIN, types=TYPES, names=titles, features=features)


@pytest.mark.parametrize("saved", [False, True])
def test_a_refresh_keeps_every_setting_type_title_and_feature(typed, saved, tmp_path):
    typed.save(tmp_path)
    grown = pd.concat([TRAIN, pd.DataFrame([("newcomer", "in", "club 1")], columns=COLUMNS)])
    later = kgdgl.CompGCN(device="cpu").fit(grown, init_from=tmp_path if saved else typed)
    options = later.options
    assert (options.target_relation, options.seed, options.edge_dropout) == (("in",), 5, 0.1)
    found = later.predict(tail="club 1", relation="in", k=99, include_known=True).set_index("head")
    assert set(found["head_type"]) == {"member"} and "newcomer" in found.index
    assert tuple(found.loc["100", ["head_title", "relation_title"]]) == ("Ann", "is in")
    assert later.module.state_dict().keys() == kgdgl.load(tmp_path).module.state_dict().keys()


def test_a_setting_given_anew_wins_even_if_it_is_the_default(typed):
    options = kgdgl.CompGCN(seed=0, target_relation=(), device="cpu").fit(TRAIN, init_from=typed).options
    assert (options.target_relation, options.seed, options.edge_dropout) == ((), 0, 0.1)


def test_answers_rest_on_the_facts_that_we_held_out_and_metrics_do_not(tmp_path):
    kgdgl.CompGCN(**BRIEF, holdout=0.3).fit(TRAIN, out=tmp_path)
    model = kgdgl.load(tmp_path)
    popular = model.predict("nobody", "in", k=10, unknown="popular").set_index("tail")["score"]
    assert popular.to_dict() == TRAIN.query("relation == 'in'")["tail"].value_counts().to_dict()
    assert model.evaluate() == model.metrics and model.metrics["mrr"] < 0.95


def test_a_users_own_held_out_facts_stay_out_of_the_graph():
    model = kgdgl.CompGCN(**BRIEF).fit(TRAIN, VALID, TEST)
    assert (
        model.predict("nobody", "in", unknown="popular")["score"].sum() == (TRAIN["relation"] == "in").sum()
    )


@pytest.fixture(scope="module")
def tuned():
    return kgdgl.CompGCN(**TUNING).fit(TRAIN).options


@pytest.mark.parametrize("option", [{"regularization": 0.03}, {"holdout": 0}], ids=str)
def test_an_option_changes_only_what_it_names(tuned, option, caplog):
    caplog.set_level("INFO", "kgdgl")
    found = kgdgl.CompGCN(**TUNING, **option).fit(TRAIN).options
    assert "Start random" in caplog.text and "Start structure" in caplog.text
    assert found == dataclasses.replace(tuned, **option)


def test_metrics_tell_the_directions_and_the_kinds_of_answer_apart():
    train = TRAIN[~((TRAIN["relation"] == "in") & TRAIN["head"].isin(TEST["head"]))]
    test = pd.DataFrame({"head": TEST["head"], "relation": "in", "tail": "club " + TEST["head"].str[0]})
    test = test[~test["head"].str.startswith("club")].drop_duplicates()
    metrics = kgdgl.CompGCN(**{**BRIEF, "paths": 0}).fit(train, VALID, test).metrics
    parts = metrics["by_query"]
    assert set(parts) == {"tails", "heads", "tails with such facts", "heads without such facts"}
    assert parts["tails"]["queries"] == parts["heads without such facts"]["queries"] == len(test)
    assert parts["tails"]["mrr"] + parts["heads"]["mrr"] == pytest.approx(2 * metrics["mrr"])
    assert parts["tails"]["mrr"] != parts["heads"]["mrr"]


def test_a_model_that_does_not_beat_its_baseline_says_so(tmp_path, caplog):
    hubs = pd.DataFrame({"head": range(400), "relation": "r", "tail": ["hub"] * 400})
    chain = pd.DataFrame({"head": range(400), "relation": "next", "tail": range(1, 401)})
    facts = pd.concat([hubs, chain]).astype(str)
    kgdgl.CompGCN(dim=8, epochs=1, lr=1e-9, paths=0, target_relation="r").fit(facts, out=tmp_path)
    assert "DOES NOT BEAT ITS BASELINE" in caplog.text
    assert "DOES NOT BEAT ITS BASELINE" in (tmp_path / "report.html").read_text()


def test_a_wrongly_typed_triple_gets_a_message(typed):
    with pytest.raises(kgdgl.InputError, match=r"row 2.*'club 1' is of type club, and the head of 'in'"):
        typed.score([("100", "in", "club 1"), ("club 1", "in", "100")])
    for ask in (lambda: typed.predict("club 1", "in"), lambda: typed.explain("100", "in", "101")):
        with pytest.raises(kgdgl.InputError, match="is always of type"):
            ask()
    assert typed.predict(queries=[("club 1", "in", "?")], unknown="skip").empty


def test_queries_in_threads_get_the_answers_of_one(typed, tmp_path):
    typed.save(tmp_path)
    model, heads = kgdgl.load(tmp_path), [f"{club}0{seat}" for club in range(10) for seat in range(3)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda head: model.predict(head, "likes"), heads))
    pd.testing.assert_frame_equal(pd.concat(found), pd.concat(typed.predict(head, "likes") for head in heads))
