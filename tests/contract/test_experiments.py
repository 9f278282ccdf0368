"""What experiments rely on, in all five models."""

import json
import shutil

import pytest

import kgdgl
from tests.contract import checkpoints
from tests.contract.every_model import CLASSES, KEPT, fitted, write_data

pytestmark = pytest.mark.usefixtures("brief_gate")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


def with_seed(source, folder, seed):
    """A copy of a saved folder whose run had another seed."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    (manifest,) = folder.glob("*.json")
    header = json.loads(manifest.read_text())
    for part in header.keys() & {"given", "options", "request"}:
        header[part]["seed"] = seed
    manifest.write_text(json.dumps(header))
    return folder


@pytest.mark.parametrize("name", CLASSES[:2] + CLASSES[3:4])
def test_the_split_follows_the_split_seed_alone(name, data):
    options = {"epochs": 1, "batch_size": 500} | ({"paths": 0} if name == "CompGCN" else {})
    first, reseeded, resplit = (
        fitted(name, data, options | seeds) for seeds in ({}, {"seed": 1}, {"split_seed": 1})
    )
    splits = [model._record.request["data"] for model in (first, reseeded, resplit)]
    assert splits[0] == splits[1] != splits[2]
    assert first.metrics["baseline"] == reseeded.metrics["baseline"]
    assert first.history[0]["loss"] != reseeded.history[0]["loss"]


def test_a_model_of_format_1_has_its_seed_as_its_split_seed_and_passes_it_on(data, tmp_path):
    earlier = with_seed(KEPT / "NodeClassifier", tmp_path, 3)
    assert kgdgl.load(earlier).options.split_seed == 3
    assert fitted("NodeClassifier", data, {"seed": 5, "epochs": 1}, init_from=earlier).options.split_seed == 3


def test_a_run_of_format_1_resumes_on_the_split_of_its_seed(data, tmp_path):
    run = {"out": with_seed(checkpoints.KEPT / "GraphClassifier", tmp_path, 3), "resume": True}
    with pytest.raises(kgdgl.InputError, match="split_seed 3, not 0"):
        fitted("GraphClassifier", data, {"dim": 4, "seed": 3, "split_seed": 0}, **run)
    assert fitted("GraphClassifier", data, {"dim": 4, "seed": 3}, **run).options.split_seed == 3
