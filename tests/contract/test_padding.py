"""A GPU's batches are padded. Here the CPU's are too, and each model must learn what it does without."""

import pytest
import torch

from kgdgl.ops import adam
from kgdgl.sampling import padding
from tests.contract.every_model import fitted, write_data

pytestmark = pytest.mark.usefixtures("brief_gate")
SAMPLED = {"neighbors": 3, "layers": 2, "dropout": 0, "batch_size": 8}
LINKS = SAMPLED | {"negatives": 8, "edge_dropout": 0, "precision": "float32", "batch_size": 32}
RUNS = {
    "links": ("CompGCN", LINKS | {"hide_targets": True}),
    "links, batch norm": ("CompGCN", LINKS | {"residual": False}),
    "KGCN": ("KGCN", {"hops": 2, "neighbors": 2, "cold_share": 0}),
    "KGCN, paper": ("KGCN", {"architecture": "paper", "neighbors": 2, "l2": 0.1, "batch_size": 8}),
    "KGNN-LS": ("KGNNLS", {"neighbors": 2, "cold_share": 0}),
    "KGNN-LS, paper": ("KGNNLS", {"architecture": "paper", "neighbors": 2, "l2": 0.1, "batch_size": 8}),
    "nodes": ("NodeClassifier", SAMPLED | {"regularization": 10}),
    "nodes, batch norm": ("NodeClassifier", SAMPLED | {"residual": False}),
    "graphs": ("GraphClassifier", {"members": 1, "batch_size": 5}),
    "graphs, batch norm": ("GraphClassifier", {"members": 1, "batch_size": 5, "residual": False}),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.mark.parametrize("run", RUNS)
def test_padded_batches_train_the_same_model(data, monkeypatch, run):
    name, options = RUNS[run]
    monkeypatch.setattr(adam, "_EPSILON", 1e-3)  # else a gradient that is only rounding makes a full step
    plain = fitted(name, data, {"epochs": 1, **options})
    monkeypatch.setattr(padding, "UNPADDED_DEVICES", set())
    padded = fitted(name, data, {"epochs": 1, **options})
    assert padded.history[0]["loss"] == pytest.approx(plain.history[0]["loss"], rel=1e-5)
    torch.testing.assert_close(padded.module.state_dict(), plain.module.state_dict(), atol=2e-4, rtol=0)
