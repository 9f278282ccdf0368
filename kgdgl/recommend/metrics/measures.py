"""What is settled and measured after a recommender's training: its calibration, and its figures."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.held_out import beside_test
from kgdgl.answers.tiles import tiles
from kgdgl.data.splits import HeldOut
from kgdgl.errors import InputError
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.metrics.exam import Exam, Outcome, popularity
from kgdgl.recommend.metrics.repeat_fitting import fit_repeats
from kgdgl.recommend.metrics.user_intervals import intervals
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


def validation_exam(record: Record, options: RecommenderOptions) -> Exam:
    """It knows only the training likes, so that the test part steers nothing."""
    limit = user_limit(VALIDATION_PAIRS, len(record.items), options)
    seen = record.likes.none() if options.repeats else record.likes
    return Exam.of(
        HeldOut.of(record.valid.rows), seen, np.arange(len(record.items)), limit, options.split_seed
    )


def calibrated(scorer: ItemScorer, record: Record, options: RecommenderOptions) -> Calibration:
    """Level the module's unused items, then fit its repeats and the probability, on the validation likes."""
    exam = validation_exam(record, options)
    if isinstance(scorer.module, HistoryRecommender) and len(exam.users):
        scorer.module.unused_offset += _unused_gap(scorer, exam)
    if scorer.module.repeats is not None:
        fit_repeats(scorer.module.repeats, scorer, exam)
    outcome = exam.taken(scorer, scorer.items.device)
    return Calibration.fitted(outcome.positives, outcome.negatives)


def measured(
    scorer: ItemScorer,
    record: Record,
    split: str,
    held: HeldOut,
    calibration: Calibration,
    options: RecommenderOptions,
    validation: dict[str, Any] | None = None,
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The metrics beside the baseline's, and some again by how often an item was liked in training.

    validation: that part's metrics, if the scorer has learnt it since.
    """
    limit = user_limit(TEST_PAIRS, len(scorer.items), options)
    exam = Exam.of(held, record.known, scorer.items.cpu().numpy(), limit, options.split_seed)
    if not len(exam.users) and not exam.strangers:
        raise InputError(f"No like in the {split} data is of an item among the candidates.")
    counts = {"sampled_users" if len(exam.users) == limit else "users": len(exam.users)}
    if newcomers := int((record.tested_likes.lengths[exam.users] == 0).sum()):
        counts["users_without_history"] = newcomers
    likes = scorer.popularity[scorer.items]
    model, baseline = (exam.taken(score, likes.device) for score in (scorer, popularity(likes)))
    name = "recent bestsellers" if record.moment and options.split == "time" else "popularity"
    metrics = {"split": split, **counts, "interactions": len(held), "unknown": len(held.unknown)}
    metrics |= _figures(model, calibration) | {"baseline": {"name": name, **baseline.metrics()}}
    if options.repeats:
        counted = exam.taken(scorer.own_counts, likes.device)
        metrics["own_counts"] = {"name": "own counts", **counted.metrics()}
    if split == "test" and record.valid and len(scorer.items) == len(record.items):
        metrics |= beside_test(validation or _validation_figures(scorer, record, calibration, options))
    trained = record.likes.counts(len(record.items))[scorer.items.cpu()][exam.likes.items]
    return metrics, _by_popularity(trained, {"": model, "baseline ": baseline})


def _figures(outcome: Outcome, calibration: Calibration) -> dict[str, Any]:
    figures = outcome.metrics(calibration)
    return {**figures, "interval": intervals(outcome, figures, calibration)}


def _validation_figures(
    scorer: ItemScorer, record: Record, calibration: Calibration, options: RecommenderOptions
) -> dict[str, Any]:
    """Filtered as the test is, unlike those during training."""
    limit = user_limit(VALIDATION_PAIRS, len(scorer.items), options)
    exam = Exam.of(record.valid, record.known, scorer.items.cpu().numpy(), limit, options.split_seed)
    counts = {"sampled_users" if len(exam.users) == limit else "users": len(exam.users)}
    return counts | _figures(exam.taken(scorer, scorer.items.device), calibration)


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


def _unused_gap(scorer: ItemScorer, exam: Exam) -> float:
    """What to add to the scores of the unused items for them to get their due share of the likes.

    Training sets only their order: it hides items of every popularity. Their share is the one they have in
    the exam, but each is due at least what a little-used item gets, since it may be new. In time they get
    no more than that: the unused items of the past are known only because they went on to sell.
    """
    unused = scorer.module.likes.cpu() == 0
    if not unused.any():
        return 0.0
    chances, skipped = torch.zeros(len(unused), dtype=torch.float64), exam.skipped
    for tile in tiles(len(exam.users), len(unused), scorer.items.device):
        scores = scorer(exam.users[tile].to(scorer.items.device)).cpu()
        met = torch.from_numpy(skipped.rows(torch.arange(len(exam.users))[tile]).pairs())
        scores[met[:, 0], met[:, 1]] = -math.inf
        chances += exam.wanted[tile].float() @ scores.softmax(1)
    hits = 0 if scorer.module.is_timed else int(unused[exam.likes.items].sum())
    seen = hits / max(len(exam.likes) - hits, 1) * float(chances[~unused].sum())
    floor = int(unused.sum()) * float(np.quantile(chances[~unused].numpy(), 0.25))
    return math.log(max(seen, floor, 1e-30) / max(float(chances[unused].sum()), 1e-30))
