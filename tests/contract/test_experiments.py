"""What experiments rely on, in all five models."""

import json
import pickle
import re
import shutil

import pandas as pd
import pytest
import torch

import kgdgl
from tests.contract import checkpoints
from tests.contract.every_model import CLASSES, KEPT, answers, fitted, write_data

pytestmark = pytest.mark.usefixtures("brief_gate")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module", params=[name for name in CLASSES if name != "KGNNLS"])
def watched(request, data, tmp_path_factory):
    """A loaded model, and the reports of its run."""
    reports, out = [], tmp_path_factory.mktemp("watched")
    fitted(request.param, data, {"epochs": 2, "validate_every": 1}, out=out, callbacks=[reports.append])
    return kgdgl.load(out, device="cpu"), reports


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


def test_reports_count_on_through_the_stages_and_hold_the_headline(watched):
    model, reports = watched
    assert [report.row() for report in reports] == model.history
    assert pd.Series([report.step for report in reports]).diff().min() > 0
    assert all(model.job.headline in report.metrics for report in reports)
    assert reports[-1].stage == ("paths" if model.kind == "compgcn" else "main")


def test_a_stop_among_the_tables_gives_a_model_without_paths(data, tmp_path):
    fitted("CompGCN", data, {"validate_every": 1}, out=tmp_path, callbacks=[lambda report: True])
    model = kgdgl.load(tmp_path)
    assert len(model.history) == 1 and model.options.paths == 0 and model.evaluate() == model.metrics


def test_the_validation_figures_beside_the_tests_are_those_of_that_split(watched):
    model, headline = watched[0], watched[0].job.headline
    valid = model.evaluate(split="valid")
    assert valid["split"] == "validation" and "baseline" in valid
    assert model.metrics["valid"].items() <= valid.items() and headline in model.metrics["valid"]
    assert model.evaluate(split="test") == model.metrics
    with pytest.raises(kgdgl.InputError, match="valid or test"):
        model.evaluate(split="train")
    with pytest.raises(kgdgl.InputError, match="not both"):
        model.evaluate("test.csv", split="valid")


def test_a_model_can_pass_between_the_processes_of_a_search(watched):
    model, _ = watched
    expected = model.sample_answers()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).sample_answers(), expected)


def test_each_metric_lies_in_its_interval(watched):
    metrics = watched[0].metrics
    assert metrics["interval"].keys() == metrics["baseline"].keys() - {"name"}
    assert all(
        low <= metrics[name] <= high and low < high for name, (low, high) in metrics["interval"].items()
    )


def test_the_exported_parts_give_the_same_figures(watched, tmp_path):
    model, headline = watched[0], watched[0].job.headline
    files = model.export_split(tmp_path)
    assert [file.stem for file in files] == ["train", "valid", "test"]
    assert not pd.concat(model.split().values()).duplicated().any()
    if model.kind == "graph-classifier":
        assert len(model.split()["test"]) == model.metrics["examples"]
    else:
        found = [model.evaluate(file)[headline] for file in files[1:]]
        assert found == [model.metrics["valid"][headline], model.metrics[headline]]
    with pytest.raises(kgdgl.InputError, match="exists"):
        model.export_split(tmp_path)


def test_a_model_of_format_1_says_that_it_holds_no_validation_part():
    with pytest.raises(kgdgl.InputError, match="no validation part"):
        kgdgl.load(KEPT / "CompGCN").evaluate(split="valid")


def test_the_report_lists_only_the_options_that_apply(data, tmp_path):
    fitted("CompGCN", data, {"paths": 0, "layers": 0, "decoder": "transe", "epochs": 1}, out=tmp_path)
    listed = set(re.findall("<dt>(.*?)</dt>", (tmp_path / "report.html").read_text()))
    assert {"margin", "negatives"} <= listed and not {"filters", "composition", "label_smoothing"} & listed


@pytest.mark.parametrize("name", ["NodeClassifier", "GraphClassifier"])
def test_a_classifier_takes_a_composition_of_the_users(name, data, tmp_path):
    own, built_in = (fitted(name, data, {"epochs": 1, "composition": phi}) for phi in (torch.sub, "sub"))
    assert own.history[0]["loss"] == pytest.approx(built_in.history[0]["loss"], rel=1e-3)
    own.save(tmp_path)
    assert answers(kgdgl.load(tmp_path, "cpu", composition=torch.sub)).equals(answers(own))
    with pytest.raises(kgdgl.InputError, match="computes something else"):
        kgdgl.load(tmp_path, composition=torch.add)
