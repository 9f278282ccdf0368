"""A time budget, on a clock that only the training steps move."""

import time

import pytest

import kgdgl
from kgdgl.training import loop
from tests.links.test_mixture import FACTS, QUICK

STEP_SECONDS = 0.25


@pytest.fixture
def stages(monkeypatch):
    """The stage of each step so far."""
    taken, step, readings = [], loop._Loop._step, iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: STEP_SECONDS * len(taken) + 1e-6 * next(readings))
    monkeypatch.setattr(loop._Loop, "_step", lambda self: (step(self), taken.append(self.plan.stage)))
    return taken


@pytest.mark.parametrize("options", [{}, {"holdout": 0}, {"regularization": None}], ids=str)
def test_a_budget_covers_the_tables_and_the_paths(brief_gate, stages, options):
    model = kgdgl.CompGCN(**QUICK | options, max_minutes=0.5).fit(FACTS)
    allowed = 30 / STEP_SECONDS
    assert len(stages) <= allowed
    assert min(stages.count(""), stages.count("paths")) > allowed / 4
    assert model.predict("drug 0", "treats")["probability"].notna().all()
