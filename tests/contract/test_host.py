"""The library leaves its host program alone, and the host's settings change none of its answers."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from kgdgl.training.machine import borrowed
from tests.contract.every_model import answers, fitted, write_data

pytestmark = pytest.mark.usefixtures("brief_gate")
RUNS = {
    "links": ("CompGCN", {"dropout": 0.1, "edge_dropout": 0.1, "negatives": 8, "neighbors": 3}),
    "links, paper": ("CompGCN", {"preset": "paper", "input_dim": 4, "filters": 2, "batch_size": 64}),
    "KGCN": ("KGCN", {"negatives": 8}),
    "KGCN, paper": ("KGCN", {"architecture": "paper", "batch_size": 64}),
    "KGNN-LS": ("KGNNLS", {}),
    "nodes": ("NodeClassifier", {}),
    "graphs": ("GraphClassifier", {"dropout": 0.1, "members": 2}),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module", params=RUNS)
def fit(request, data):
    name, options = RUNS[request.param]
    return lambda: fitted(name, data, {"epochs": 2, **options})


@pytest.fixture(scope="module")
def usual(fit):
    return fit()


def weights(model):
    return model._trained().module.state_dict()  # `model.module` would make every later query start afresh


def asked(model):
    """The answers to each kind of query, as frames."""
    frames = [answers(model), model.breakdown(), model.sample_answers()]
    if model.kind == "compgcn":
        fact = pd.DataFrame([["3", "r1", "7"]], columns=["head", "relation", "tail"])
        frames += [model.score(fact), model.explain("3", "r1", "7"), model.similar("3")]
    elif model.kind in ("kgcn", "kgnn-ls"):
        like = pd.DataFrame({"user": ["u1"], "item": ["7"]})
        frames += [model.score(like), model.explain("u1", "7"), model.similar("7")]
    if model.kind != "graph-classifier":
        frames += [pd.json_normalize(model.evaluate()), pd.DataFrame(model.embeddings()[1])]
    return frames


def asked_fresh_and_loaded(model, folder):
    model.save(folder)
    return asked(model) + asked(kgdgl.load(folder, device="cpu"))


@pytest.fixture(scope="module")
def usual_answers(usual, tmp_path_factory):
    return asked_fresh_and_loaded(usual, tmp_path_factory.mktemp("usual") / "model")


@pytest.mark.filterwarnings("error::DeprecationWarning", "error::FutureWarning")
def test_the_hosts_settings_change_no_answer(fit, usual, usual_answers, host, tmp_path):
    with host():
        found = asked_fresh_and_loaded(model := fit(), tmp_path / "model")
    torch.testing.assert_close(weights(model), weights(usual), rtol=0, atol=0)
    for frame, expected in zip(found, usual_answers, strict=True):
        pd.testing.assert_frame_equal(frame, expected, check_exact=True)


def test_two_fits_at_once_repeat_while_the_host_draws(fit, usual):
    torch.manual_seed(7)
    np.random.seed(7)
    with ThreadPoolExecutor() as pool:
        fits, drawn = [pool.submit(fit) for _ in range(2)], []
        while not drawn or wait(fits, timeout=0.002).not_done:
            drawn.append((float(torch.rand(())), np.random.rand()))
    for future in fits:
        torch.testing.assert_close(weights(future.result()), weights(usual), rtol=0, atol=0)
    torch.manual_seed(7)
    np.random.seed(7)
    assert drawn == [(float(torch.rand(())), np.random.rand()) for _ in drawn]


def test_loading_and_asking_draw_none_of_the_hosts_numbers(usual, tmp_path):
    state = torch.get_rng_state()
    usual.save(tmp_path / "model")
    answers(kgdgl.load(tmp_path / "model", device="cpu"))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_fit_leaves_the_allocator_as_it_was(data):
    """This host has glibc map each large array by itself, and so give it back at once."""
    script = f"""
import psutil, torch
from pathlib import Path
from tests.contract.every_model import fitted
fitted("NodeClassifier", Path({str(data)!r}), {{"epochs": 1}})
array = torch.ones(1 << 18)
held = psutil.Process().memory_info().rss
del array
assert held - psutil.Process().memory_info().rss >= 1 << 19
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536"}, check=True
    )


def test_a_runs_thread_count_is_its_own():
    def in_new_thread():
        with ThreadPoolExecutor() as pool:
            return pool.submit(torch.get_num_threads).result()

    own, others = torch.get_num_threads(), in_new_thread()
    with borrowed(torch.device("cpu"), own + 3):
        assert (in_new_thread(), torch.get_num_threads()) == (others, own + 3)
    assert (in_new_thread(), torch.get_num_threads()) == (others, own)
