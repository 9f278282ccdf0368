"""What `init_from` carries over."""

import numpy as np
import pandas as pd
import pytest

import kgdgl
from tests.recommend.shop import GENRES, ITEMS, UNUSED, fit, genre, likes, triples


def refreshed(earlier, rows, graph):
    return kgdgl.KGCN(epochs=1, lr=1e-6, device="cpu").fit(rows, graph, init_from=earlier)


def test_rows_are_matched_by_name():
    renumbered = pd.concat([pd.DataFrame({"user": ["a"], "item": ["a new one"]}), likes()[::-1]])
    cold = fit(options={"epochs": 1, "lr": 1e-6})
    assert refreshed(fit(), renumbered, triples()).metrics["auc"] > 0.9 > cold.metrics["auc"]


def test_settings_types_titles_and_links_carry_over(tmp_path):
    rows, graph = likes().assign(rating=[3, 4, 5] * 140), triples()
    graph["head"] = "e" + graph["head"]
    files = {
        "links": pd.DataFrame({"item": ITEMS, "entity": [f"e{item}" for item in ITEMS]}),
        "types": pd.DataFrame({"entity": [f"e{item}" for item in ITEMS[:20]], "type": "classic"}),
        "names": pd.DataFrame({"id": [*ITEMS, "g0"], "title": [*map(str.upper, ITEMS), "Noir"]}),
    }
    earlier = fit(
        options={"min_rating": 4, "epochs": 1}, interactions=rows, triples=graph, out=tmp_path, **files
    )
    later = refreshed(tmp_path, rows, graph)
    assert later.summary["not_likes"] == 140
    pd.testing.assert_frame_equal(later.embeddings()[0], earlier.embeddings()[0])
    top = later.recommend("u0", type="classic")
    assert set(top["item"]) <= set(ITEMS[:20]) and top["item_title"].equals(top["item"].str.upper())
    renamed = kgdgl.KGCN(epochs=1).fit(
        rows, graph, names=pd.DataFrame({"id": ["i1"], "title": "New"}), init_from=later
    )
    assert renamed.items.titles_of(renamed.items.ids(["i0", "i1"])).tolist() == ["I0", "New"]


def test_features_carry_over():
    graph = triples().query("relation == 'studio'")
    features = pd.DataFrame(np.eye(GENRES)[[genre(item) for item in ITEMS]], columns=list("abcd"))
    earlier = fit(options={"epochs": 12}, triples=graph, features=features.assign(entity=ITEMS))
    best = refreshed(earlier, likes(), graph).recommend(k=1, candidates=UNUSED)
    assert (best["item"].map(genre) == best["user"].map(genre)).mean() > 0.9


def test_without_validation_the_probabilities_stay_the_earlier_models():
    earlier = fit()
    later = fit(options={"holdout": 0, "epochs": 1, "lr": 1e-6}, init_from=earlier)
    odds = [
        np.polyfit(top["score"], np.log(1 / top["probability"] - 1), 1)
        for top in (earlier.recommend(), later.recommend())
    ]
    assert odds[1] == pytest.approx(odds[0], rel=1e-3)
