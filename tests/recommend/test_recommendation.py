import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from kgdgl import InputError
from tests.recommend.shop import GENRES, ITEMS, UNUSED, USERS, fit, genre, likes, triples

VARIANTS = {
    "kgcn": (kgdgl.KGCN, {}),
    "kgnn-ls": (kgdgl.KGNNLS, {}),
    "two hops": (kgdgl.KGCN, {"hops": 2, "neighbors": 3, "aggregator": "concat"}),
    "three hops": (kgdgl.KGNNLS, {"hops": 3, "neighbors": 2}),
    "no graph": (kgdgl.KGCN, {"hops": 0}),
    "paper kgcn": (kgdgl.KGCN, {"preset": "paper", "lr": 0.03, "hops": 2, "neighbors": 2}),
    "paper kgnn-ls": (kgdgl.KGNNLS, {"preset": "paper", "lr": 0.03, "scoring": "bilinear"}),
}


@pytest.fixture(scope="module")
def trained():
    return {}


@pytest.fixture(params=VARIANTS)
def any_model(request, trained):
    if request.param not in trained:
        trained[request.param] = fit(*VARIANTS[request.param])
    return trained[request.param]


@pytest.fixture(scope="module")
def model():
    return fit()


def test_it_learns_tastes_that_popularity_cannot(any_model):
    metrics = any_model.metrics
    assert metrics["split"] == "test"
    assert metrics["auc"] > 0.85 > 0.65 > metrics["baseline"]["auc"]
    assert metrics["recall@10"] > 0.7
    assert metrics["f1"] > 0.75
    assert any_model.evaluate() == metrics


def test_a_pair_has_one_score_whoever_asks(any_model):
    ranked = any_model.recommend(None, len(ITEMS), include_known=True).sample(300, random_state=0)
    scored = any_model.score(ranked[["user", "item"]])
    np.testing.assert_allclose(scored[["score", "probability"]], ranked[["score", "probability"]], atol=1e-5)
    user, item, score = ranked.iloc[0][["user", "item", "score"]]
    alone = any_model.recommend(user, candidates=[item], include_known=True)
    assert alone["score"].item() == pytest.approx(score, abs=1e-5)


def test_a_saved_model_gives_the_same_answers(any_model, tmp_path):
    any_model.save(tmp_path / "model")
    loaded = kgdgl.load(tmp_path / "model", device="cpu")
    pd.testing.assert_frame_equal(loaded.recommend(), any_model.recommend())
    pd.testing.assert_frame_equal(loaded.explain("u0", "i0"), any_model.explain("u0", "i0"))
    pd.testing.assert_frame_equal(loaded.breakdown(), any_model.breakdown())
    np.testing.assert_array_equal(loaded.embeddings()[1], any_model.embeddings()[1])
    assert loaded.evaluate() == any_model.metrics


def test_known_items_of_every_part_are_left_out(model):
    ranked = model.recommend(k=len(ITEMS))
    assert len(ranked) == USERS * (len(ITEMS) - 7)
    assert ranked.merge(likes()).empty
    assert ranked.groupby("user")["score"].is_monotonic_decreasing.all()


@pytest.mark.parametrize("kind", [kgdgl.KGCN, kgdgl.KGNNLS])
def test_unused_items_are_recommended_through_the_graph(kind):
    found = fit(kind, {"epochs": 12}).recommend(k=10).query("item in @UNUSED")
    assert (found["item"].map(genre) == found["user"].map(genre)).sum() > 0.9 * USERS


def test_features_place_an_item_that_the_graph_does_not():
    graph = triples().query("relation == 'studio'")
    features = pd.DataFrame(np.eye(GENRES)[[genre(item) for item in ITEMS]], columns=list("abcd"))
    found = fit(options={"epochs": 12}, triples=graph, features=features.assign(entity=ITEMS))
    best = found.recommend(k=1, candidates=UNUSED)
    assert (best["item"].map(genre) == best["user"].map(genre)).mean() > 0.9


def test_items_of_one_entity_share_its_edges_and_unlinked_ones_stay():
    links = pd.DataFrame({"item": [*ITEMS[1:], "twin"], "entity": [*ITEMS[1:], "i5"]})
    found = fit(links=links)
    assert "g1" in set(found.explain("u1", "twin")["entity"])
    assert set(found.explain("u0", "i0")["kind"]) == {"like"}


def test_new_users_are_served_from_their_history(model):
    history = pd.DataFrame({"user": ["a", "a", "a", "b"], "item": ["i1", "i5", "never seen", UNUSED[2]]})
    ranked = model.recommend(history=history, k=5)
    assert ranked["item"].map(genre).tolist() == [1] * 5 + [2] * 5
    assert ranked.merge(history).empty


def test_a_trained_users_history_still_leaves_out_what_training_knew(model):
    history = pd.DataFrame({"user": ["a", "u1"], "item": ["i1", "i1"]})
    ranked = model.recommend(history=history, k=len(ITEMS))
    assert ranked.merge(likes()).empty
    assert (ranked["user"] == "a").sum() == len(ITEMS) - 1


def test_a_history_equal_to_a_users_rows_gives_their_scores():
    rows = likes().assign(event=["view", "view", "purchase"] * (len(likes()) // 3))
    found = fit(interactions=rows)
    theirs = found.recommend(history=rows.query("user == 'u3'"))
    pd.testing.assert_frame_equal(theirs, found.recommend("u3"), atol=1e-6)


def test_unknown_users_follow_the_rule(model):
    with pytest.raises(InputError, match="Did you mean"):
        model.recommend(["u1", "u01"])
    assert set(model.recommend(["x", "u1"], unknown="skip")["user"]) == {"u1"}
    assert model.recommend(["x"], unknown="skip").empty
    found = model.recommend(["x", "u1"], 3, unknown="popular")
    assert found["user"].tolist() == ["x"] * 3 + ["u1"] * 3
    assert found["score"][0] == pytest.approx(likes()["item"].value_counts(normalize=True).max())
    with pytest.raises(InputError, match="no like of an item"):
        model.recommend(history=pd.DataFrame({"user": ["a"], "item": ["never seen"]}))


def test_exclusions_are_items_or_pairs(model):
    first, second = model.recommend("u0", 2)["item"]
    assert model.recommend("u0", 1, exclude=[first])["item"].item() == second
    pairs = pd.DataFrame({"user": ["u0", "u4"], "item": [first, second]})
    assert model.recommend("u0", 1, exclude=pairs)["item"].item() == second
    with pytest.raises(InputError, match="No item is left"):
        model.recommend("u0", candidates=[first], exclude=[first])


def test_the_top_edge_is_the_one_whose_removal_costs_most(model, tmp_path):
    """The edge is taken out of a copy of the model, and the pair is scored again the public way."""
    item = UNUSED[0]
    edges = model.explain("u0", item).query("kind in ('path', 'edge')")
    assert edges.iloc[0][["relation", "entity"]].tolist() == ["genre", "g0"]
    assert genre(edges.iloc[0]["liked"]) == 0
    model.save(tmp_path / "model")
    pair, drops = pd.DataFrame({"user": ["u0"], "item": [item]}), []
    for entity in edges["entity"]:
        cut = kgdgl.load(tmp_path / "model", device="cpu")
        field = cut._trained().fields.nodes[cut.items.id(item)]
        field[field == len(ITEMS) + cut._trained().record.entities.id(entity)] = -1
        drops.append((model.score(pair)["score"] - cut.score(pair)["score"]).item())
    np.testing.assert_allclose(drops, edges["contribution"], atol=1e-4)
    assert drops[0] > max(drops[1], 0)


def test_a_likes_contribution_is_what_the_score_loses_without_it(model):
    found, history = model, likes().query("user == 'u1'")
    top = found.explain("u1", UNUSED[1]).query("kind == 'like'").iloc[0]
    whole, less = (
        found.recommend(history=rows, candidates=[UNUSED[1]])["score"].item()
        for rows in (history, history[history["item"] != top["liked"]])
    )
    assert whole - less == pytest.approx(top["contribution"], abs=1e-4)


def test_similar_items_and_entities_share_a_genre(model):
    assert model.similar("i1", 5)["entity"].map(genre).tolist() == [1] * 5
    assert model.similar("g2", 3)["entity"].map(genre).tolist() == [2] * 3


def test_exported_vectors_rank_as_the_model_does(any_model, caplog):
    with caplog.at_level("INFO", "kgdgl"):
        names, vectors = any_model.embeddings()
    users, items = (
        pd.DataFrame(vectors, names["name"])[(names["kind"] == kind).to_numpy()] for kind in ("user", "item")
    )
    products = (users @ items.T).rename_axis(index="user", columns="item").stack()
    products = products.drop(pd.MultiIndex.from_frame(likes()))
    top = products.sort_values(ascending=False).groupby("user").head(10).reset_index()
    share = len(top.merge(any_model.recommend(), on=["user", "item"])) / len(top)
    assert share >= 0.95
    assert float(re.search(r"([\d.]+)% of the top ten agree", caplog.text)[1]) == pytest.approx(
        100 * share, abs=1
    )


def test_threads_share_a_model(any_model, tmp_path):
    any_model.save(tmp_path)
    loaded, users = kgdgl.load(tmp_path, device="cpu"), [f"u{user}" for user in range(16)]
    with ThreadPoolExecutor(8) as pool:
        for user, found in zip(users, pool.map(loaded.recommend, users), strict=True):
            pd.testing.assert_frame_equal(found, any_model.recommend(user))


def test_answers_follow_a_change_of_the_weights():
    found = fit(options={"epochs": 1})
    before = found.recommend("u0")["score"]
    with torch.no_grad():
        found.module.nodes.weight.neg_()[len(ITEMS) :] = 0
    assert not np.allclose(found.recommend("u0")["score"], before)


@pytest.mark.parametrize("variant", ["kgnn-ls", "paper kgnn-ls"])
def test_held_out_likes_do_not_reach_the_weights(variant):
    """With tuning off and one validation, validation likes have no way in. Test likes never have."""
    kind, options = VARIANTS[variant]
    options = options | {"epochs": 1, "temperature": 0.2, "graph_prior": 2.0}
    rows = likes()
    train, first, second = rows[rows.index % 7 > 1], rows[::7], rows[1::7]
    one, other = (
        fit(kind, options, train, valid=a, test=b).module for a, b in itertools.permutations([first, second])
    )
    torch.testing.assert_close(list(one.parameters()), list(other.parameters()), rtol=0, atol=0)


def test_test_likes_steer_nothing():
    rows = likes()
    train, valid = rows[rows.index % 7 > 2], rows[::7]
    one, other = (fit(interactions=train, valid=valid, test=rows[start::7]) for start in (1, 2))
    pd.testing.assert_frame_equal(one.score(rows), other.score(rows), check_exact=True)


def test_heavy_events_count_for_more():
    rows = likes().assign(event="purchase")
    views = pd.DataFrame({"user": "u0", "item": ITEMS[1:28:GENRES], "event": "view"})
    options = {"holdout": 0, "event_weights": ("view=1", "purchase=100")}
    both, best = pd.concat([rows, views]), []
    for events in (
        both,
        both.assign(
            event=both["event"].where(
                both["user"] != "u0", both["event"].map({"view": "purchase", "purchase": "view"})
            )
        ),
    ):
        best.append(genre(fit(options=options, interactions=events).recommend("u0", 1)["item"].item()))
    assert best == [0, 1]


def test_unknown_names_in_a_test_stay_in_the_denominator(model):
    best = model.recommend("u0", 1)[["user", "item"]]
    assert model.evaluate(best)["recall@2"] == 1
    for stranger in ("u0", "never seen"), ("nobody", "i0"):
        found = model.evaluate(pd.concat([best, pd.DataFrame([stranger], columns=best.columns)]))
        assert (found["recall@2"], found["unknown"]) == (0.5, 1)


def test_too_large_a_field_is_refused_at_once():
    with pytest.raises(InputError, match="limit"):
        kgdgl.KGCN(neighbors=64, hops=3)
