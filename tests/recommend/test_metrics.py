import numpy as np
import pytest
import torch
from sklearn import metrics

from kgdgl.answers.calibration import Calibration
from kgdgl.data.splits import HeldOut
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.metrics.exam import Exam

USERS, ITEMS = 30, 150


@pytest.fixture
def parts():
    lots = np.random.default_rng(0).random((USERS, ITEMS))
    return lots < 0.1, lots > 0.9


def exam_of(train, test, candidates=None, limit=USERS):
    candidates = np.arange(ITEMS) if candidates is None else candidates
    return Exam.of(
        HeldOut.of(np.argwhere(test)), UserItems.of(np.argwhere(train | test), USERS), candidates, limit, 0
    )


def test_the_figures_are_those_of_scikit_learn(parts):
    (train, test), exam = parts, exam_of(*parts)
    scores = torch.randn(USERS, ITEMS) + torch.from_numpy(test)
    outcome = exam.taken(scores.__getitem__, torch.device("cpu"))
    found, ranked = outcome.metrics(Calibration()), np.where(train, -99, scores)
    labels, pairs = np.arange(2 * test.sum()) < test.sum(), torch.cat([outcome.positives, outcome.negatives])
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, pairs))
    assert found["f1"] == pytest.approx(metrics.f1_score(labels, pairs > 0))
    assert found["ndcg@20"] == pytest.approx(metrics.ndcg_score(test, ranked, k=20))
    top = np.take_along_axis(test, np.argsort(-ranked)[:, :10], 1)
    assert found["recall@10"] == pytest.approx((top.sum(1) / test.sum(1)).mean())


def test_equal_scores_earn_no_more_than_chance(parts):
    found = exam_of(*parts).taken(lambda users: torch.zeros(len(users), ITEMS), torch.device("cpu")).metrics()
    assert found["auc"] == 0.5
    assert found["recall@10"] < 0.12


def test_negatives_are_unseen_candidates(parts):
    candidates = np.arange(0, ITEMS, 3)
    exam = exam_of(*parts, candidates, limit=20)
    users = exam.users.numpy()[exam.likes.pairs()[:, 0]]
    assert len(exam.users) == 20
    assert parts[1][users, candidates[exam.likes.items]].all()
    assert not (parts[0] | parts[1])[users, candidates[exam.negatives]].any()


def test_calibration_finds_the_true_odds():
    """Between N(3, 2²) and N(-1, 2²), the log odds are x - 1."""
    found = Calibration.fitted(3 + 2 * torch.randn(20000), -1 + 2 * torch.randn(20000))
    assert found == pytest.approx((1, -1), abs=0.05)


def test_calibration_stays_finite_where_scores_separate():
    chances = Calibration.fitted(torch.ones(8), -torch.ones(8)).probabilities(torch.tensor([1.0, -1.0]))
    assert chances.tolist() == pytest.approx([0.9, 0.1], abs=1e-4)
