"""Each operator is a launch on a GPU, and some microseconds on a CPU."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from bench.gpu_models import Generated
from bench.steps import step_operators

DATA = Generated(entities=60, relations=4, facts=300)
WORDS = "sun", "moon", "wood", "stone", "water", "fire", "wind", "snow", "leaf", "sand"
CPU = {"device": "cpu", "holdout": 0}


def links(_, **options):
    """With fewer negatives than entities, as on any graph but a tiny one."""
    model = kgdgl.CompGCN(paths=0, regularization=0.01, negatives=16, **CPU, **options)
    return partial(model.fit, DATA.triples())


def nodes(_, **options):
    return partial(kgdgl.NodeClassifier(**CPU, **options).fit, DATA.triples(), DATA.labels())


def graphs(folder):
    return partial(kgdgl.GraphClassifier(**CPU).fit, DATA.graphs(folder))


def likes(kind, _, shop=False, **options):
    """Large enough that negatives are drawn, and that label smoothness takes a part of the batch.

    A shop's log has times and repeats, and its catalogue has words.
    """
    data = Generated(entities=400, relations=4, facts=1500)
    model = kind(dim=8, negatives=16, batch_size=256, device="cpu", **options)
    if not shop:
        return partial(model.fit, data.likes(), data.triples())
    log, random = pd.concat([data.likes()] * 2), np.random.default_rng(0)
    log["timestamp"] = 1_700_000_000 + random.integers(10**7, size=len(log))
    words = random.choice([first + second for first in WORDS for second in WORDS], (200, 12))
    items = {"item": [f"e{number}" for number in range(200)], "description": list(map(" ".join, words))}
    return partial(model.fit, log, items=pd.DataFrame(items | {"kind": random.choice(WORDS, 200)}))


#: How to start a fit, given a folder, and the most operators that its step may take.
STEPS = {
    "links": (partial(links, layer_start="random"), 80),
    "links, hiding targets": (partial(links, layer_start="mean"), 80),
    "links, sampled": (partial(links, layer_start="random", neighbors=3), 80),
    "links, sampled and hiding targets": (partial(links, layer_start="mean", neighbors=3), 81),
    "nodes": (nodes, 80),
    "graphs": (graphs, 200),
    "KGCN": (partial(likes, kgdgl.KGCN), 97),
    "KGCN, a shop": (partial(likes, kgdgl.KGCN, shop=True, repeats=True), 100),
    "KGCN, paper": (partial(likes, kgdgl.KGCN, architecture="paper"), 65),
    "KGNN-LS": (partial(likes, kgdgl.KGNNLS), 117),
    "KGNN-LS, a shop": (partial(likes, kgdgl.KGNNLS, shop=True, repeats=True), 120),
    "KGNN-LS, paper": (partial(likes, kgdgl.KGNNLS, architecture="paper"), 87),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_takes_few_operators_and_one_for_its_dense_weights(name, tmp_path, monkeypatch):
    # The casts for bfloat16 products count, whether or not this processor would make them.
    monkeypatch.setattr("kgdgl.links.objective.product_dtype", lambda _: torch.bfloat16)
    start, most = STEPS[name]
    operators = step_operators(start(tmp_path))
    assert len(operators) <= most, operators
    assert operators.count("kgdgl.dense_adam") == 1
