import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from kgdgl.errors import InputError

PEOPLE = [f"{number:03}" for number in range(90)]
QUICK = {"epochs": 25, "dim": 8, "lr": 0.03}


@pytest.fixture(scope="module")
def triples():
    """A person's class is the region of the town that they live in."""
    homes = [(person, "lives_in", f"town{number % 9}") for number, person in enumerate(PEOPLE)]
    pets = [(person, "owns", f"pet{person}") for person in PEOPLE]
    towns = [(f"town{number}", "lies_in", f"region{number % 3}") for number in range(9)]
    return pd.DataFrame(homes + pets + towns, columns=["head", "relation", "tail"])


@pytest.fixture(scope="module")
def labels():
    return pd.DataFrame({"entity": PEOPLE, "label": [["north", "south", "NA"][i % 3] for i in range(90)]})


@pytest.fixture(scope="module")
def model(triples, labels):
    return kgdgl.NodeClassifier(**QUICK).fit(triples, labels[:70], test=labels[70:])


def test_it_learns_what_the_majority_class_cannot(model):
    assert model.metrics["split"] == "test"
    assert model.metrics["accuracy"] == 1
    assert model.metrics["baseline"]["accuracy"] <= 0.35
    assert model.breakdown()["count"].sum() == 20


@pytest.mark.parametrize(
    "options",
    [{"neighbors": 2, "batch_size": 32}, {"preset": "paper"}, {"composition": "sub", "bases": 2, "dim": 7}],
)
def test_other_forms_learn_too(triples, labels, options):
    assert kgdgl.NodeClassifier(**QUICK | options).fit(triples, labels).metrics["accuracy"] > 0.75


def test_a_large_graph_is_sampled_unasked(triples, labels, monkeypatch):
    monkeypatch.setattr("kgdgl.classify.nodes.front._WHOLE_GRAPH_VALUES", 100)
    assert kgdgl.NodeClassifier(epochs=1).fit(triples, labels).options.neighbors == 16


def test_features_of_any_scale_carry_the_class_without_layers(triples, labels, tmp_path):
    features = pd.DataFrame({"entity": PEOPLE, **{f"x{k}": 1e4 * (np.arange(90) % 3 == k) for k in range(3)}})
    kgdgl.NodeClassifier(layers=0, **QUICK).fit(triples, labels, features=features).save(tmp_path / "model")
    assert kgdgl.load(tmp_path / "model").evaluate()["accuracy"] == 1


def test_test_labels_do_not_steer_training(model, triples, labels):
    other = kgdgl.NodeClassifier(**QUICK).fit(triples, labels[:70], test=labels[70:].assign(label="north"))
    pd.testing.assert_frame_equal(other.predict(), model.predict())


def test_a_saved_model_gives_the_same_answers(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = kgdgl.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict(), model.predict())
    assert loaded.evaluate() == model.metrics
    np.testing.assert_allclose(loaded.embeddings()[1], model.embeddings()[1])
    with torch.no_grad():
        loaded.module.head.bias[0] += 1e3
    assert loaded.predict()["label"].nunique() == 1


def test_entities_come_as_a_name_a_list_or_a_file(model, tmp_path):
    (tmp_path / "who.txt").write_text("080\n007\n")
    for given in ["080", "007"], pd.Series(["080", "007"]), tmp_path / "who.txt", str(tmp_path / "who.txt"):
        assert model.predict(given)[["entity", "label"]].values.tolist() == [["080", "NA"], ["007", "south"]]
    assert model.predict("007")["label"].tolist() == ["south"]


def test_unknown_entities_raise_or_are_skipped_or_guessed(model):
    with pytest.raises(InputError, match="Did you mean 'town"):
        model.predict(["tovn1"])
    assert model.predict(["x", "001"], unknown="skip")["entity"].tolist() == ["001"]
    assert model.predict(["x", "001"], unknown="popular")["entity"].tolist() == ["x", "001"]


def test_unknown_entities_and_classes_count_as_misses(model):
    test = pd.DataFrame(
        {"entity": ["081", "082", "nobody", "084"], "label": ["north", "south", "north", "east"]}
    )
    metrics = model.evaluate(test)
    assert (metrics["accuracy"], metrics["unknown"]) == (0.5, 2)


def test_a_class_in_another_case_is_the_same_class(model, labels):
    assert model.evaluate(labels[70:].assign(label=labels["label"].str.upper())) == model.metrics


def test_without_a_holdout_there_is_no_figure(triples, labels, tmp_path):
    model = kgdgl.NodeClassifier(holdout=0, epochs=1).fit(triples, labels, out=tmp_path / "model")
    assert model.metrics == {"split": "none", "examples": 0}


def test_an_earlier_model_is_matched_by_name(model, triples, labels):
    grown = pd.concat([pd.DataFrame([("0", "adopts", "00")], columns=triples.columns), triples])
    later = kgdgl.NodeClassifier(epochs=1).fit(grown, labels[:70], test=labels[70:], init_from=model)
    assert later.metrics["accuracy"] == 1
