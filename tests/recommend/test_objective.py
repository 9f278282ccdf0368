"""What the loss and the tuning do, and that an option changes what it names."""

import copy
import dataclasses
import math

import numpy as np
import pandas as pd
import pytest

import kgdgl
from kgdgl.ops.isolation import isolated
from kgdgl.recommend.objective.building import new_objective
from kgdgl.recommend.objective.problem import RecommendationProblem
from tests.recommend.shop import ITEMS, fit


def objective_of(model, **changes):
    options = dataclasses.replace(model.options, **changes)
    problem = RecommendationProblem.of(model._trained().record, options, model.device)
    return new_objective(copy.deepcopy(model.module), problem, options)


@pytest.mark.parametrize("start", [0.02, 2.0])
@isolated()
def test_tuning_brings_a_bad_temperature_back_and_leaves_a_given_prior(start):
    objective = objective_of(fit(), temperature=None, graph_prior=3.0)
    objective.module.tuned[0] = math.log(start)
    for _ in range(8):
        objective.adapt(0.0)
    temperature, prior = objective.module.tuned.exp().tolist()
    assert 0.1 < temperature < 0.4
    assert prior == pytest.approx(3.0)


@isolated()
def test_a_given_temperature_stays_and_the_prior_is_still_tuned():
    objective = objective_of(fit(), temperature=0.3, graph_prior=None)
    objective.module.tuned[1] = math.log(0.01)
    for _ in range(8):
        objective.adapt(0.0)
    temperature, prior = objective.module.tuned.exp().tolist()
    assert temperature == pytest.approx(0.3)
    assert prior > 0.1


def test_holding_nothing_out_keeps_the_tuning_and_the_probabilities():
    usual, whole = (fit(options={"epochs": 12, "holdout": holdout}) for holdout in (None, 0))
    assert (whole.metrics, whole.summary["train"]) == ({"split": "none"}, 420)
    tuned = [(model.options.temperature, model.options.graph_prior) for model in (usual, whole)]
    assert tuned[0] == tuned[1] != (0.18, 2.0)
    odds = [
        np.polyfit(top["score"], np.log(1 / top["probability"] - 1), 1)
        for top in (usual.recommend(), whole.recommend())
    ]
    assert odds[1] == pytest.approx(odds[0], rel=1e-3)


def test_label_smoothness_turns_attention_to_the_relation_that_joins_likes():
    def attention(weight):
        model = fit(kgdgl.KGNNLS, {"ls_weight": weight, "architecture": "paper", "lr": 0.05, "epochs": 4})
        rows = pd.concat(model.explain(f"u{user}", ITEMS[0]) for user in range(20))
        return rows.query("kind == 'relation' and relation == 'genre'")["attention"].mean()

    assert attention(1.0) > attention(0) + 0.05
