"""A 95% interval for each of a recommender's figures. Users are the independent units."""

import numpy as np
import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.intervals import interval, mean_interval
from kgdgl.recommend.metrics.exam import Outcome


def intervals(
    outcome: Outcome, figures: dict[str, float], calibration: Calibration
) -> dict[str, list[float]]:
    """figures: the outcome's metrics."""
    exam, strangers = outcome.exam, round(outcome.exam.strangers)
    users = np.ones(len(exam.users) + strangers)
    errors = _pooled_errors(outcome, figures, calibration) | {"coverage@10": _sole_items(outcome)}
    found = {name: interval(figures[name], _padded(part, len(users))) for name, part in errors.items()}
    found |= {name: mean_interval(_padded(part, len(users)), users) for name, part in outcome.by_user.items()}
    return {name: found[name] for name in figures if name in found}


def _pooled_errors(
    outcome: Outcome, figures: dict[str, float], calibration: Calibration
) -> dict[str, Tensor]:
    """Each user's part in the errors of AUC, by DeLong's sums, and of F1."""
    exam, auc, f1 = outcome.exam, figures["auc"], figures["f1"]
    owners = torch.repeat_interleave(exam.likes.lengths)
    drawn, likes = owners[exam.negatives >= 0], len(owners) + exam.misses

    def summed(values: Tensor, users: Tensor) -> Tensor:
        return torch.zeros(len(exam.users), dtype=torch.float64).index_add_(0, users, values.double())

    ordered = outcome.positives.sort().values
    first, last = (torch.searchsorted(ordered, outcome.negatives, right=right) for right in (False, True))
    above = len(ordered) - (first + last) / 2
    wins = summed(outcome.wins() - auc, owners) + (exam.wanted - exam.likes.lengths) * (0.5 - auc)
    losses = summed(above - above.mean(), drawn) / max(len(drawn), 1)
    right = summed(calibration.probabilities(outcome.positives) > 0.5, owners)
    wrong = summed(calibration.probabilities(outcome.negatives) > 0.5, drawn)
    return {
        "auc": (wins + losses) / likes,
        "f1": (2 * right - f1 * (exam.wanted + right + wrong)) / (likes + right.sum() + wrong.sum()),
    }


def _sole_items(outcome: Outcome) -> Tensor:
    """The coverage that would go with each user."""
    best = outcome.best[:, :10] + 1
    return ((torch.bincount(best.flatten(), minlength=1)[best] == 1) & (best > 0)).sum(
        1
    ) / outcome.exam.columns


def _padded(by_user: Tensor, users: int) -> np.ndarray:
    """With a zero for each user that training never saw."""
    return np.pad(by_user.numpy(), (0, users - len(by_user)))
