"""What is settled and measured after a recommender's training: its calibration, and its figures."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.tiles import tiles
from kgdgl.data.splits import HeldOut
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.facts import RecommenderFacts
from kgdgl.recommend.metrics import Exam, Outcome, popularity
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.options import RecommenderOptions

# User-item pairs that a validation, and a test, may score before they take a sample of the users.
VALIDATION_PAIRS, TEST_PAIRS = 2e7, 2e8
_MIN_USERS = 500
_GROUPS = {"0": 0, "1 to 2": 2, "3 to 10": 10, "11 to 100": 100, "over 100": math.inf}


def user_limit(pairs: float, items: int, options: RecommenderOptions) -> int:
    """How many users can be scored within a budget. Deep trees and the paper's tanh cost more a pair."""
    cost = options.neighbors ** max(options.hops - 1, 0) * (8 if options.architecture == "paper" else 1)
    return max(_MIN_USERS, int(pairs / (items * cost)))


def validation_exam(facts: RecommenderFacts, options: RecommenderOptions) -> Exam:
    """It knows only the training likes, so that the test part steers nothing."""
    limit = user_limit(VALIDATION_PAIRS, len(facts.items), options)
    return Exam.of(
        HeldOut.of(facts.valid.rows), facts.likes, np.arange(len(facts.items)), limit, options.seed
    )


def calibrated(scorer: ItemScorer, facts: RecommenderFacts, options: RecommenderOptions) -> Calibration:
    """Level the unused items, then fit the probability: on validation likes, else on training ones."""
    exam, device = validation_exam(facts, options), scorer.items.device
    if not len(exam.users):
        exam, rest = _withheld(facts, options)
        scorer = ItemScorer(scorer.module, scorer.fields, rest.to(device))
    if isinstance(scorer.module, HistoryRecommender):
        scorer.module.unused_offset += _unused_gap(scorer, exam)
    outcome = exam.taken(scorer, device)
    return Calibration.fitted(outcome.positives, outcome.negatives)


def measured(
    scorer: ItemScorer, exam: Exam, calibration: Calibration
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The metrics beside the baseline's, and some again by how often an item was liked in training."""
    likes = scorer.module.likes[scorer.items]
    model, baseline = (exam.taken(score, likes.device) for score in (scorer, popularity(likes)))
    metrics = {**model.metrics(calibration), "baseline": {"name": "popularity", **baseline.metrics()}}
    return metrics, _by_popularity(likes.cpu()[exam.likes.items], {"": model, "baseline ": baseline})


def _by_popularity(likes: Tensor, outcomes: dict[str, Outcome]) -> list[dict[str, Any]]:
    groups = torch.bucketize(likes, torch.tensor(list(_GROUPS.values())))
    figures = {
        prefix + name: values.double()
        for prefix, outcome in outcomes.items()
        for name, values in (
            ("recall@100", outcome.found(100)),
            ("recall@10", outcome.found(10)),
            ("auc", outcome.wins()),
        )
    }
    return [
        {"training likes of the item": label, "count": count}
        | {name: float(values[groups == group].mean()) for name, values in figures.items()}
        for group, label in enumerate(_GROUPS)
        if (count := int((groups == group).sum()))
    ]


def _withheld(facts: RecommenderFacts, options: RecommenderOptions) -> tuple[Exam, UserItems]:
    """An exam on one training like of each user, and the likes without those."""
    likes, pairs = facts.likes, facts.likes.pairs()
    draws = np.random.default_rng(options.seed).random(len(likes.lengths)) * likes.lengths.numpy()
    places = (likes.offsets[:-1].numpy() + draws.astype(np.int64))[likes.lengths.numpy() > 0]
    weights = None if likes.weights is None else np.delete(likes.weights.numpy(), places)
    limit = user_limit(VALIDATION_PAIRS, len(facts.items), options)
    exam = Exam.of(HeldOut.of(pairs[places]), likes, np.arange(len(facts.items)), limit, options.seed)
    return exam, UserItems.of(np.delete(pairs, places, axis=0), len(likes.lengths), weights)


def _unused_gap(scorer: ItemScorer, exam: Exam) -> float:
    """What to add to the scores of the unused items for them to get their due share of the likes.

    Training sets only their order: it hides items of every popularity. Their share is the one they have in
    the exam, but each is due at least what a little-used item gets, since it may be new.
    """
    unused = scorer.module.likes.cpu() == 0
    if not unused.any():
        return 0.0
    chances, skipped = torch.zeros(len(unused), dtype=torch.float64), exam.skipped
    for tile in tiles(len(exam.users), len(unused)):
        scores = scorer(exam.users[tile].to(scorer.items.device)).cpu()
        met = torch.from_numpy(skipped.rows(torch.arange(len(exam.users))[tile]).pairs())
        scores[met[:, 0], met[:, 1]] = -math.inf
        chances += exam.wanted[tile].float() @ scores.softmax(1)
    hits = int(unused[exam.likes.items].sum())
    seen = hits / max(len(exam.likes) - hits, 1) * float(chances[~unused].sum())
    floor = int(unused.sum()) * float(np.quantile(chances[~unused].numpy(), 0.25))
    return math.log(max(seen, floor, 1e-30) / max(float(chances[unused].sum()), 1e-30))
