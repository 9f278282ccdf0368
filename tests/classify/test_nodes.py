import dataclasses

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
    monkeypatch.setattr("kgdgl.classify.nodes.fitting._SMALL_GRAPH", 100)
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


@pytest.mark.parametrize("harm", [lambda x: x + 1.7e9, lambda x: np.where(np.arange(90) == 7, 999999, x)])
def test_an_offset_or_a_wild_cell_does_not_hide_the_deciding_feature(triples, harm):
    values = np.random.default_rng(0).uniform(1, 2, 90) * np.resize([-1, 1], 90)
    labels = pd.DataFrame({"entity": PEOPLE, "label": values > 0})
    features = pd.DataFrame({"entity": PEOPLE, "x": harm(values)})
    model = kgdgl.NodeClassifier(layers=0, **QUICK).fit(
        triples, labels[:60], test=labels[60:], features=features
    )
    assert model.metrics["accuracy"] == 1


def test_a_refresh_keeps_types_titles_features_and_options(triples, labels, tmp_path):
    described = {
        "types": pd.DataFrame({"entity": PEOPLE, "type": "person"}),
        "names": pd.DataFrame({"entity": PEOPLE, "title": [f"No. {name}" for name in PEOPLE]}),
        "features": pd.DataFrame({"entity": PEOPLE, **{f"x{k}": np.arange(90) % 3 == k for k in range(3)}}),
    }
    options = QUICK | {"layers": 0, "dropout": 0.1, "label_relation": "owns"}
    kgdgl.NodeClassifier(**options).fit(triples, labels, out=tmp_path, **described)
    grown = pd.concat([triples, pd.DataFrame([("new", "lives_in", "town1")], columns=triples.columns)])
    later = kgdgl.NodeClassifier(epochs=1).fit(grown, labels, init_from=tmp_path)
    answers = later.predict(["001", "new"])
    assert (answers["entity_type"].tolist(), answers["entity_title"][0]) == (["person"] * 2, "No. 001")
    assert (later.metrics["accuracy"], later.options.dropout, later.summary["label_facts"]) == (1, 0.1, 90)


def test_the_guess_for_a_stranger_counts_the_labels_that_we_held_out(triples, labels, tmp_path):
    labels = labels.assign(label=np.where(np.arange(90) < 59, "many", "few"))
    kgdgl.NodeClassifier(epochs=1, holdout=0.4).fit(triples, labels).save(tmp_path)
    assert kgdgl.load(tmp_path).predict("x", unknown="popular").values.tolist() == [["x", "many", 59 / 90]]


@pytest.mark.parametrize("option", [{"dim": 64}, {"neighbors": 4}, {"residual": False}, {"holdout": 0}])
def test_an_option_changes_what_it_names(triples, labels, monkeypatch, option):
    monkeypatch.setattr("kgdgl.classify.nodes.fitting._SMALL_GRAPH", 400)
    parts = {"labels": labels[:70], "valid": labels[70:]}
    usual, changed = (kgdgl.NodeClassifier(epochs=1, **each).fit(triples, **parts) for each in ({}, option))
    assert changed.options == dataclasses.replace(usual.options, **option)
    assert torch.equal(changed.module.sharing, usual.module.sharing)


@pytest.mark.parametrize("homogeneous", [False, True])
def test_a_dgl_graph_brings_its_labels_masks_and_features(homogeneous):
    import dgl

    ids = torch.arange(60)
    graph = dgl.heterograph({("author", "writes", "paper"): (ids % 7, ids)})
    fields = {"label": torch.where(ids < 58, ids % 3, -1), "feat": torch.eye(3)[ids % 3]}
    fields |= {"train_mask": ids < 30, "val_mask": (ids >= 35) & (ids < 45), "test_mask": ids >= 45}
    graph = dgl.graph((ids % 7, ids)) if homogeneous else graph
    graph.nodes[graph.ntypes[-1]].data.update(fields)
    model = kgdgl.NodeClassifier(layers=0, **QUICK).fit(graph)
    assert [model.summary[part] for part in ("train", "valid", "test")] == [30, 10, 13]
    assert model.metrics["accuracy"] == 1 and model.evaluate(graph) == model.metrics


def test_labels_must_come_from_somewhere(triples):
    with pytest.raises(InputError, match="Give labels"):
        kgdgl.NodeClassifier().fit(triples)


def test_a_query_that_runs_out_of_gpu_memory_is_refused(model, monkeypatch):
    def exhaust(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    monkeypatch.setattr("kgdgl.classify.nodes.model.NodeModel.encode", exhaust)
    with pytest.raises(InputError, match="ran out of memory"):
        model.embeddings()


def test_a_refresh_moves_each_row_to_its_new_id(model, triples, labels):
    grown = pd.concat([pd.DataFrame([("0", "adopts", "00")], columns=triples.columns), triples])
    more = pd.concat([pd.DataFrame([("0", "A")], columns=labels.columns), labels])
    before = model.module
    after = kgdgl.NodeClassifier(epochs=1, lr=1e-9).fit(grown, more, init_from=model).module
    torch.testing.assert_close(after.entities.weight[2:], before.entities.weight)
    torch.testing.assert_close(after.encoder.relations[[1, 2, 3, 5, 6, 7]], before.encoder.relations)
    torch.testing.assert_close(after.head.weight[1:], before.head.weight)
