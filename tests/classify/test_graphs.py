import dgl
import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from kgdgl.classify.graphs.cross_validation import folds_of
from kgdgl.errors import InputError

QUICK = {"epochs": 20, "members": 2, "layers": 1, "dim": 8}


def ring(size, marked):
    """Only the label of one edge tells the classes apart."""
    graph = dgl.graph((torch.arange(size), torch.arange(size).roll(1)))
    graph.edata["label"] = (torch.arange(size) == 0).long() * marked
    graph.ndata["label"] = torch.arange(size) % 2
    return graph


@pytest.fixture(scope="module")
def rings():
    marks = [number % 3 == 0 for number in range(30)]
    return [ring(3 + i % 4, marked) for i, marked in enumerate(marks)], [
        "marked" if m else "plain" for m in marks
    ]


@pytest.fixture(scope="module")
def model(rings):
    return kgdgl.GraphClassifier(folds=3, **QUICK).fit(*rings)


def test_cross_validation_reports_every_graph_once(model):
    metrics = model.metrics
    assert (metrics["split"], metrics["examples"], metrics["folds"]) == ("cross-validation", 30, 3)
    assert metrics["paper_protocol_accuracy"] >= metrics["accuracy"] == 1
    assert metrics["baseline"]["accuracy"] == pytest.approx(2 / 3)
    assert model.breakdown()[["class", "count"]].values.tolist() == [["plain", 20], ["marked", 10]]


def test_testing_on_training_graphs_is_pointed_out(model, rings, caplog):
    model.evaluate([ring(9, 0)], ["plain"])
    assert "training graphs too" not in caplog.text
    model.evaluate(*rings)
    assert "training graphs too" in caplog.text


def test_labels_that_can_only_be_memorised_do_not_cross_validate():
    graphs = [ring(3, 0) for _ in range(40)]
    for number, graph in enumerate(graphs):
        graph.ndata["label"] = torch.full((3,), number)
    labels = np.random.default_rng(0).permutation(40) % 2
    model = kgdgl.GraphClassifier(folds=2, **QUICK).fit(graphs, labels)
    assert model.evaluate(graphs, labels)["accuracy"] >= 0.9
    assert model.metrics["accuracy"] <= 0.7


def test_a_later_run_holds_out_no_graph_that_the_earlier_one_trained_on():
    graphs, quick = [ring(size, size % 2) for size in range(3, 43)], {**QUICK, "epochs": 1, "holdout": 0.2}
    labels = np.arange(40) % 2
    earlier = kgdgl.GraphClassifier(**quick | {"holdout": 0}).fit(graphs[:30], labels[:30])
    later = kgdgl.GraphClassifier(**quick).fit(graphs[::-1], labels[::-1], init_from=earlier)
    tested = later.sample_answers()["graph"].astype(int)
    assert 0 < later.metrics["examples"] == len(tested)
    assert tested.max() < 10


def test_a_later_run_keeps_the_options_given_and_inherits_the_rest(model, rings):
    later = kgdgl.GraphClassifier(layers=3, epochs=1).fit(*rings, init_from=model)
    assert (later.options.layers, later.options.dim, later.options.members) == (3, 8, 2)


def test_folds_keep_the_classes_in_proportion():
    labels = np.repeat([0, 1, 2], [20, 10, 1])
    counts = pd.crosstab(folds_of(labels, 5, seed=3), labels)
    assert (counts.max() - counts.min()).tolist() == [0, 0, 1]


def test_a_saved_model_gives_the_same_answers(model, rings, tmp_path):
    model.save(tmp_path / "model")
    loaded = kgdgl.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict(rings[0]), model.predict(rings[0]))
    pd.testing.assert_frame_equal(loaded.breakdown(), model.breakdown())
    assert loaded.predict(rings[0])["label"].tolist() == rings[1]
    assert loaded.evaluate() == model.metrics


def test_an_answer_does_not_depend_on_the_other_graphs(model, rings):
    alone, together = model.predict(rings[0][4:5]), model.predict(rings[0])
    assert alone["probability"][0] == pytest.approx(together["probability"][4])


def test_an_unknown_class_is_a_miss(model, rings):
    assert model.evaluate(rings[0][:2], ["marked", "striped"])["accuracy"] == 0.5


@pytest.mark.parametrize("options", [{"preset": "paper", "folds": 0, "epochs": 40}, {"batch_size": 8}])
def test_one_held_out_part(rings, options, tmp_path):
    model = kgdgl.GraphClassifier(**QUICK | options).fit(*rings, out=tmp_path / "model")
    assert (model.metrics["split"], model.metrics["examples"], model.metrics["accuracy"]) == ("test", 3, 1)


def test_graphs_need_no_edges():
    graphs = [dgl.graph(([], []), num_nodes=size) for size in [1, 9] * 10]
    assert kgdgl.GraphClassifier(**QUICK).fit(graphs, [0, 1] * 10).metrics["accuracy"] == 1


@pytest.mark.parametrize(
    ("options", "labels", "cause"),
    [({}, None, "no classes"), ({}, [1] * 30, "one class"), ({"folds": 31}, [0, 1] * 15, "fewer --folds")],
)
def test_unusable_labels_are_refused(rings, options, labels, cause):
    with pytest.raises(InputError, match=cause):
        kgdgl.GraphClassifier(**options).fit(rings[0], labels)


@pytest.mark.parametrize("harm", [lambda x: x + 1.7e9, lambda x: np.where(np.arange(40) == 7, 999999, x)])
def test_an_offset_or_a_wild_cell_does_not_hide_the_deciding_attribute(harm, tmp_path):
    values = np.random.default_rng(0).uniform(1, 2, 40) * np.resize([-1, 1], 40)
    graphs = [ring(3, 0) for _ in values]
    for graph, value in zip(graphs, harm(values), strict=True):
        graph.ndata["feat"] = torch.full((3,), value, dtype=torch.float64)
    kgdgl.GraphClassifier(**QUICK).fit(graphs[:30], values[:30] > 0).save(tmp_path)
    metrics = kgdgl.load(tmp_path).evaluate(graphs[30:], values[30:] > 0)
    assert metrics["accuracy"] == 1 and "repeats" not in metrics


def test_graphs_that_training_had_too_do_not_hide_the_accuracy_on_others(model, rings):
    metrics = model.evaluate([*rings[0][:3], ring(9, 0)], [*rings[1][:3], "striped"])
    assert (metrics["accuracy"], metrics["repeats"], metrics["accuracy_without_repeats"]) == (0.75, 3, 0)
    assert model.metrics["repeats"] > 20


def test_a_refresh_matches_node_labels_by_name(model, rings):
    new = ring(3, 0)
    new.ndata["label"] -= 1
    later = kgdgl.GraphClassifier(epochs=1, lr=1e-9, folds=0).fit(
        [*rings[0], new], [*rings[1], "plain"], init_from=model
    )
    before, after = (each.module.members[1].input.linear.weight for each in (model, later))
    torch.testing.assert_close(after[:, 1:], before)


def test_a_refresh_cross_validates_with_a_full_schedule(rings, monkeypatch):
    monkeypatch.setattr(
        "kgdgl.classify.graphs.fitting._filled", lambda options, *_: options.filled(epochs=10, lr=0.02)
    )
    options = {"folds": 2, "members": 1, "layers": 1, "dim": 8, "batch_size": 30}
    earlier = kgdgl.GraphClassifier(**options).fit(*rings)
    later = kgdgl.GraphClassifier().fit(*rings, init_from=earlier)
    assert later.options.epochs == 2 and later.metrics == earlier.metrics
