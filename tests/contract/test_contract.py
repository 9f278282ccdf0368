"""What holds for all five models."""

import contextlib
import gc
import json
import shutil
import signal
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file
from torch.nn.modules.module import register_module_forward_pre_hook

import kgdgl
from kgdgl.store.tensors import weights_of
from kgdgl.training.run import Run
from tests.contract import checkpoints
from tests.contract.every_model import CLASSES, KEPT, answers, fitted, keep, write_data

pytestmark = pytest.mark.usefixtures("brief_gate")
UNTUNED = {"CompGCN": {"regularization": 0.01, "layer_start": "random"}}
every_model = pytest.mark.parametrize("name", CLASSES)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    keep(folder := tmp_path_factory.mktemp("saved"))
    return folder


def expected(folder):
    return json.loads((folder / "answers.json").read_text())


def while_training(action):
    """A block in which `action` gets the count of calls, before each call of the first module that trains."""
    calls = []

    def hook(module, _):
        if module.training and module is next(iter(calls), module):
            calls.append(module)
            action(len(calls))

    return register_module_forward_pre_hook(hook)


@pytest.fixture
def frozen_heap():
    """Hides all older objects from `live_tensors`, which would spend most of a second on torch's own."""
    gc.freeze()
    yield
    gc.unfreeze()


def live_tensors():
    gc.collect()
    return [thing for thing in gc.get_objects() if type(thing) in (torch.Tensor, torch.nn.Parameter)]


def is_dense(tensor):
    return (
        tensor.layout == torch.strided and tensor.is_cpu and not tensor.is_complex() and tensor.numel() < 1e5
    )


def vectors_by_name(model):
    names, vectors = model.embeddings()
    return pd.DataFrame(vectors, index=pd.MultiIndex.from_frame(names.filter(["kind", "name"])))


def tensors_and_graph_nodes():
    """A running sum of losses is one tensor, but holds on to every step's autograd graph."""
    tensors = live_tensors()
    nodes, reached = set(), {tensor.grad_fn for tensor in tensors}
    while reached := reached - nodes - {None}:
        nodes |= reached
        reached = {earlier for node in reached for earlier, _ in node.next_functions}
    return len(tensors) + len(nodes)


def test_a_new_process_gives_the_same_answers_without_the_files_or_heavy_imports(saved, pytestconfig):
    command = [sys.executable, "-m", "tests.contract.every_model", "answer", saved]
    output = json.loads(subprocess.check_output(command, cwd=pytestconfig.rootpath))
    assert output["answers"] == expected(saved)
    assert "kgdgl.nn" in output["modules"]
    assert not {"dgl", "sklearn", "scipy", "matplotlib", "sympy", "torch._dynamo"} & set(output["modules"])


@pytest.mark.parametrize("run", checkpoints.RUNS)
def test_a_checkpoint_of_format_1_is_taken_up_whole(data, tmp_path, run, frozen_heap):
    shutil.copytree(checkpoints.KEPT / run, tmp_path, dirs_exist_ok=True)
    stored, held = load_file(next(tmp_path.glob("checkpoint-state*"))), []
    before = json.loads((tmp_path / "checkpoint.json").read_text())["position"]

    def look(call):
        if call == 1:
            held.extend(
                tensor.detach().float().numpy().copy() for tensor in live_tensors() if is_dense(tensor)
            )

    with while_training(look):
        model = checkpoints.resumed(run, data, tmp_path)
    assert not [name for name in stored if not any(np.array_equal(stored[name], found) for found in held)]
    assert model.history[: len(before["history"])] == before["history"]
    assert model.history[-1]["step"] == before["schedule"]["total"] > before["step"]


def test_a_run_of_format_1_keeps_its_likes_through_a_second_interruption(data, tmp_path):
    shutil.copytree(checkpoints.KEPT / "KGCN-dislikes", tmp_path, dirs_exist_ok=True)
    with mock.patch.object(Run, "checkpoint", checkpoints.stopping), pytest.raises(KeyboardInterrupt):
        checkpoints.resumed("KGCN-dislikes", data, tmp_path)
    assert json.loads((tmp_path / "checkpoint.json").read_text())["format"] == 2
    finished = checkpoints.resumed("KGCN-dislikes", data, tmp_path)
    assert finished.summary["not_likes"] == 43  # the rows whose event is "dislike"
    assert checkpoints.resumed("KGCN-dislikes", data, tmp_path).metrics == finished.metrics
    with pytest.raises(kgdgl.InputError, match="has no weight"):
        checkpoints.resumed("KGCN-dislikes", data, tmp_path / "afresh")


def test_a_recommender_of_format_1_resumes_without_the_trial_that_it_never_had(data, tmp_path, caplog):
    shutil.copytree(checkpoints.KEPT / "KGCN-holdout-0", tmp_path, dirs_exist_ok=True)
    with caplog.at_level("INFO", "kgdgl"):
        checkpoints.resumed("KGCN-holdout-0", data, tmp_path)
    assert "earlier release" in caplog.text and "trial on" not in caplog.text


@every_model
def test_a_model_saved_in_format_1_gives_its_recorded_answers(name):
    found = answers(kgdgl.load(KEPT / name, device="cpu"))
    recorded = pd.DataFrame(expected(KEPT)[name])
    pd.testing.assert_frame_equal(found[recorded.columns], recorded, check_dtype=False, atol=1e-4)


@every_model
def test_a_loaded_model_evaluates_to_its_saved_metrics_even_under_inference_mode(name, saved):
    state = torch.get_rng_state()
    with torch.inference_mode():
        model = kgdgl.load(saved / name, device="cpu")
        assert model.evaluate() == model.metrics
    assert "baseline" in model.metrics and torch.equal(state, torch.get_rng_state())


@every_model
def test_answers_follow_weights_that_the_user_changes(name, saved, data, tmp_path):
    model, other = kgdgl.load(saved / name, device="cpu"), fitted(name, data, {"epochs": 3})
    before = answers(model)
    model.module.load_state_dict(other.module.state_dict())
    model.save(tmp_path)
    calibrated = "score" in before  # on validation data, which no weight records
    columns = before.columns.drop("probability") if calibrated else before.columns
    for changed in (model, kgdgl.load(tmp_path, device="cpu")):
        pd.testing.assert_frame_equal(answers(changed)[columns], answers(other)[columns])
    assert not before[columns].equals(answers(model)[columns])


@every_model
def test_answers_follow_an_edit_of_any_one_row_through_data(name, saved, tmp_path):
    model = kgdgl.load(saved / name, device="cpu")
    table = max(model.module.parameters(), key=len)
    for row in range(1, 6):
        answers(model)
        table.data[row] += 1
        model.save(tmp_path, overwrite=True)
        fresh = kgdgl.load(tmp_path, device="cpu")
        fresh.module.load_state_dict(model.module.state_dict())
        pd.testing.assert_frame_equal(answers(model), answers(fresh))


@every_model
def test_answers_follow_a_fused_optimiser(name, saved):
    fused, plain = (kgdgl.load(saved / name, device="cpu") for _ in range(2))
    for model in fused, plain:
        answers(model)
        weights = list(model.module.parameters())
        sum(weight.square().sum() for weight in weights).backward()
        torch.optim.SGD(weights, lr=0.125, fused=model is fused).step()
    pd.testing.assert_frame_equal(answers(fused), answers(plain))


@every_model
def test_an_interrupted_run_resumes_to_the_same_weights(name, data, tmp_path):
    whole = fitted(name, data, options := {"epochs": 2})
    with (
        while_training(lambda call: call == 3 and signal.raise_signal(signal.SIGINT)),
        pytest.raises(KeyboardInterrupt),
    ):
        fitted(name, data, options, out=tmp_path)
    resumed = fitted(name, data, options, out=tmp_path, resume=True)
    torch.testing.assert_close(weights_of(resumed.module), weights_of(whole.module), rtol=0, atol=0)
    assert resumed.metrics == whole.metrics and resumed.options == whole.options


@every_model
def test_memory_does_not_grow_from_epoch_to_epoch(name, data, frozen_heap):
    counts = []
    with while_training(lambda call: call in (12, 24) and counts.append(tensors_and_graph_nodes())):
        fitted(name, data, {"epochs": 24, "batch_size": 1000, "patience": 99, **UNTUNED.get(name, {})})
    assert 0 < counts[1] <= counts[0]


@pytest.mark.parametrize("name", CLASSES[:-2])
def test_init_from_matches_rows_by_name(name, data, tmp_path):
    earlier = fitted(name, data, {"holdout": 0})
    still = {"epochs": 1, "lr": 1e-9}
    grown = write_data(tmp_path, grown=True)
    later, fresh = fitted(name, grown, still, init_from=earlier), fitted(name, grown, {"holdout": 0, **still})
    if name == "GraphClassifier":
        pd.testing.assert_frame_equal(answers(later), answers(earlier), atol=1e-4)
        return
    old = vectors_by_name(earlier)
    moved, unrelated = (
        (vectors_by_name(model) - old).dropna().abs().mean(axis=1) for model in (later, fresh)
    )
    assert len(moved) == len(old) and moved.median() < unrelated.median() / 20


@pytest.mark.parametrize("name", CLASSES[:-1])
def test_what_the_earlier_model_trained_on_is_not_tested_on(name, data, caplog):
    options = {"split_seed": 1, "epochs": 1, "holdout": 0.3}
    earlier, fresh = fitted(name, data, {**options, "split_seed": 0}), fitted(name, data, options)
    later = fitted(name, data, options, init_from=earlier)
    assert 0 < later.breakdown()["count"].sum() < fresh.breakdown()["count"].sum()
    assert "the earlier model's training data" in caplog.text


@pytest.mark.parametrize("name", CLASSES[:-1])
def test_what_a_chain_of_models_trained_on_is_not_tested_on(name, data, tmp_path):
    options = {"split_seed": 1, "epochs": 1, "holdout": 0.3}
    second = fitted(name, data, options, init_from=fitted(name, data, {**options, "split_seed": 0}))
    second.save(tmp_path)
    third = fitted(name, data, options, init_from=tmp_path)
    assert third.breakdown()["count"].sum() == second.breakdown()["count"].sum()


@every_model
def test_an_untrained_model_says_so(name, tmp_path):
    model = getattr(kgdgl, name)()
    for use in (answers, lambda model: model.evaluate(), lambda model: model.save(tmp_path)):
        with pytest.raises(kgdgl.InputError, match="not trained"):
            use(model)


@every_model
def test_what_a_trained_model_has_says_so_on_an_untrained_one(name, saved):
    trained, model = kgdgl.load(saved / name, device="cpu"), getattr(kgdgl, name)()
    for attribute in dir(trained):
        with contextlib.suppress(kgdgl.InputError):
            assert attribute.startswith("_") or hasattr(model, attribute)


@pytest.mark.parametrize("name", ["KGCN", "CompGCN"])
def test_k_past_the_limit_is_refused(name, saved):
    with pytest.raises(kgdgl.InputError, match="1,000,000"):
        kgdgl.load(saved / name, device="cpu").similar("3", k=1_000_001)


@every_model
def test_a_dimension_past_the_limit_is_refused_before_any_data(name):
    with pytest.raises(kgdgl.InputError, match="at most 8192"):
        getattr(kgdgl, name)(dim=8193)


@pytest.mark.parametrize(("name", "figure", "chance"), [("CompGCN", "hits@3", 0), ("KGCN", "auc", 0.5)])
def test_a_model_that_scores_everything_alike_earns_nothing(name, figure, chance, data):
    """The paths count a candidate's edges even with weights of zero, so the tables stand alone."""
    model = fitted(name, data, {"epochs": 1, **({"paths": 0} if name == "CompGCN" else {})})
    with torch.no_grad():
        for weight in model.module.parameters():
            weight.zero_()
    assert model.evaluate()[figure] == pytest.approx(chance)


@every_model
def test_a_saved_model_without_its_width_is_damaged(name, tmp_path):
    shutil.copytree(KEPT / name, tmp_path, dirs_exist_ok=True)
    header = json.loads((tmp_path / "model.json").read_text())
    header["options"]["dim"] = None
    (tmp_path / "model.json").write_text(json.dumps(header))
    with pytest.raises(kgdgl.InputError, match="damaged"):
        kgdgl.load(tmp_path)


def test_a_saved_relation_of_an_unknown_type_is_damaged(tmp_path):
    model = kgdgl.load(KEPT / "CompGCN", device="cpu")
    object.__setattr__(model.relations, "signatures", np.full((len(model.relations), 2), 9))
    model.save(tmp_path)
    with pytest.raises(kgdgl.InputError, match="damaged"):
        kgdgl.load(tmp_path)


def test_fitting_again_forgets_the_earlier_model_unless_it_fails(data):
    model = fitted("CompGCN", data, {"epochs": 1})
    before = answers(model)
    with pytest.raises(kgdgl.InputError):
        model.fit(data / "missing.csv")
    pd.testing.assert_frame_equal(answers(model), before)
    fewer = pd.read_csv(data / "triples.csv", dtype=str)[:200]
    fresh = kgdgl.CompGCN(**model._keywords).fit(fewer)
    pd.testing.assert_frame_equal(answers(model.fit(fewer)), answers(fresh))
    assert not answers(model).equals(before)
