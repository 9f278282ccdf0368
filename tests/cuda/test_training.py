"""Whole fits on a second device: a GPU if there is one, else the stand-in with the emulated kernels."""

import sys
import warnings
from contextlib import contextmanager

import pandas as pd
import pytest
import torch

import kgdgl
from bench.gpu_models import Generated
from kgdgl.ops import backends
from kgdgl.training import loop, machine
from tests.emulator.stand_in import DEVICE, standing_in
from tests.links.test_own_parts import Bent, Gated, Tempered

pytestmark = [pytest.mark.cuda_only, pytest.mark.usefixtures("brief_gate")]
DATA = Generated(entities=40, relations=3, facts=150)
SMALL = {"dim": 8, "epochs": 1, "batch_size": 48, "device": "cuda"}


@pytest.fixture
def waits(device, monkeypatch):
    """Makes "cuda" work, and lists the waits in each step but the first, which builds the indexes."""
    steps, step = [], loop._Loop._step

    def watched_step(self):
        with watching() as found:
            step(self)
        steps.extend([found] * (self.at.step > 1))

    monkeypatch.setattr(loop._Loop, "_step", watched_step)
    if device.type == "cuda":
        watching = gpu_waits
        yield steps
        return
    stand_in_for_cuda(monkeypatch)
    with standing_in() as stand_in:
        watching = stand_in.watching
        yield steps


def stand_in_for_cuda(monkeypatch):
    monkeypatch.setitem(backends.in_use, DEVICE.type, backends.in_use["cpu"])
    monkeypatch.setitem(backends.in_use, "cpu", backends.load_backend("baseline"))
    resolve = machine.resolve_device
    for name, module in list(sys.modules.items()):
        if name.startswith("kgdgl.") and hasattr(module, "resolve_device"):
            monkeypatch.setattr(
                module, "resolve_device", lambda name: DEVICE if name == "cuda" else resolve(name)
            )


@contextmanager
def gpu_waits():
    found = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield found
        finally:
            torch.cuda.set_sync_debug_mode("default")
    found += [
        f"{note.filename}:{note.lineno}" for note in caught if "called a synchronizing" in str(note.message)
    ]


def check(model, waits, answer, folder, **parts):
    """The steps never waited, the weights are on the device, and either device gives the model's answers."""
    assert waits and not any(waits), sorted({wait for step in waits for wait in step})
    assert not any(tensor.is_cpu for tensor in model.module.state_dict().values())
    expected = answer(model)
    model.save(folder / "model")
    for device in ("cpu", "cuda"):
        pd.testing.assert_frame_equal(
            answer(kgdgl.load(folder / "model", device=device, **parts)), expected, atol=1e-3
        )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"neighbors": 3, "layers": 2, "composition": "corr", "hide_targets": True, "edge_dropout": 0.1},
        {"decoder": "transe", "composition": "sub", "mask_known": True, "bases": 2, "dropout": 0.1},
        {"preset": "paper", "dim": 18, "input_dim": 8, "filters": 2, "kernel_size": 3},
    ],
    ids=["default", "sampled", "transe", "paper"],
)
def test_link_prediction_by_tables(waits, tmp_path, options):
    triples = DATA.triples()
    model = kgdgl.CompGCN(**SMALL | options, paths=0, regularization=0.01)
    model.fit(triples, out=None if options else tmp_path / "run")
    check_links(model, waits, triples[:9], tmp_path)


def test_link_prediction_with_a_users_parts(waits, tmp_path):
    triples, parts = DATA.triples(), {"decoder": Bent(8), "composition": Gated(), "loss": Tempered()}
    model = kgdgl.CompGCN(**SMALL | parts, paths=0, regularization=0.01, mask_known=True).fit(triples)
    check(model, waits, lambda model: model.score(triples[:9]), tmp_path, **parts)


def test_link_prediction_with_paths(waits, tmp_path):
    """The emulator takes long over each query's paths, so the graph is smaller still."""
    triples = Generated(entities=12, relations=2, facts=40).triples()
    model = kgdgl.CompGCN(**SMALL | {"epochs": 4}, paths=3, regularization=0.01).fit(triples)
    # The tables take one step an epoch, so the paths were watched too.
    assert len(waits) > sum(row["stage"] == "main" for row in model.history)
    check_links(model, waits, triples[:3], tmp_path)


def check_links(model, waits, triples, folder):
    check(model, waits, lambda model: model.score(triples), folder)
    head, relation, tail = triples.iloc[0]
    assert 0 < model.evaluate(triples)["mrr"] <= 1
    assert len(model.predict(head, relation, k=3)) == len(model.similar(head, 3)) == 3
    assert list(model.explain(head, relation, tail, 3)["rank"].unique()) == [1, 2, 3]


@pytest.mark.parametrize("kind", ["KGCN", "KGNNLS"])
@pytest.mark.parametrize("options", [{"epochs": 3}, {"preset": "paper", "hops": 2}], ids=["default", "paper"])
def test_recommendation(waits, tmp_path, kind, options):
    likes = DATA.likes()
    model = getattr(kgdgl, kind)(**SMALL | options, neighbors=3).fit(likes, DATA.triples())
    check(model, waits, lambda model: model.score(likes[:9]), tmp_path)
    user, item = likes.iloc[0]
    assert 0 <= model.evaluate()["auc"] <= 1
    assert len(model.recommend([user], k=3)) == len(model.similar(item, 3)) == 3
    assert len(model.explain(user, item))
    if "preset" not in options:
        assert len(model.recommend(k=3, history=pd.DataFrame({"user": ["new"], "item": [item]}))) == 3


@pytest.mark.parametrize(
    "options",
    [{}, {"neighbors": 3}, {"neighbors": 3, "residual": False}],
    ids=["whole", "sampled", "batch norm"],
)
def test_node_classification(waits, tmp_path, options):
    labels = DATA.labels()
    model = kgdgl.NodeClassifier(**SMALL | options | {"batch_size": 12}).fit(DATA.triples(), labels)
    check(model, waits, lambda model: model.predict(labels["entity"].tolist()), tmp_path)
    assert 0 <= model.evaluate(labels)["accuracy"] <= 1


def test_graph_classification(waits, tmp_path):
    graphs = DATA.graphs(tmp_path)
    model = kgdgl.GraphClassifier(**SMALL | {"batch_size": 6}, layers=1, members=2).fit(graphs)
    check(model, waits, lambda model: model.predict(graphs), tmp_path)
    assert 0 <= model.evaluate(graphs)["accuracy"] <= 1
