"""Fitting the bonus for repeats: which of the items that they had did the validation's users like again?"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.answers.tiles import tiles
from kgdgl.recommend.metrics.exam import Exam
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.model.repeats import RepeatBonus
from kgdgl.training.adam_optimizer import Adam

_MAX_PAIRS, _STEPS, _LR = 150_000, 150, 0.04
_MIN_SPREAD = 0.5  # of a logarithm; a habit that hardly varies here must not decide where it does
_LIFTS = 0.0, 0.5, 1.0, 1.5, 2.5
_PENALTY = 2.0  # on the squares of the weights, so that a few users give a plain rule


class _Cases(NamedTuple):
    """For each pair that a user had: the user's position, its habits and score, and whether it came again.

    For each user: log Σ exp of the other items' scores, and how many of those they liked.
    """

    owners: Tensor
    habits: Tensor
    scores: Tensor
    again: Tensor
    others: Tensor
    new_likes: Tensor


def fit_repeats(bonus: RepeatBonus, scorer: ItemScorer, exam: Exam) -> None:
    """Each like is a coin of logit score + bonus + an offset for how active its user was."""
    lengths = scorer.likes.lengths.cpu()[exam.users]
    order = torch.randperm(len(lengths), generator=(own := torch.Generator().manual_seed(0)))
    order = order[lengths[order] > 0]
    rows = order[lengths[order].cumsum(0) - lengths[order] < _MAX_PAIRS]
    if not len(rows):
        return
    cases = _cases(scorer, exam, rows)
    plain = RepeatBonus().to(cases.scores.device).inputs(cases.habits, cases.scores)[:, :-1]
    bonus.middle[:-1], bonus.spread[:-1] = plain.mean(0), plain.std(0, correction=0).clamp(min=_MIN_SPREAD)
    bonus.inner.copy_(0.3 * torch.randn(bonus.inner.shape, generator=own))
    bonus.outer.zero_()
    _descend(bonus, cases, exam.wanted[rows].to(cases.scores).rsqrt())
    _level(bonus, scorer, exam)


def _level(bonus: RepeatBonus, scorer: ItemScorer, exam: Exam) -> None:
    """Lift all repeats by what ranks best. The others have scores tuned to rank, which overrate the top."""
    fitted = float(bonus.direct[-1])

    def merit(lift: float) -> float:
        bonus.direct[-1] = fitted + lift
        return exam.taken(scorer, scorer.items.device).merit()

    bonus.direct[-1] = fitted + max(_LIFTS, key=merit)


def _cases(scorer: ItemScorer, exam: Exam, rows: Tensor) -> _Cases:
    device, parts = scorer.items.device, []
    users, liked = exam.users[rows].to(device), exam.likes.rows(rows).to(device)
    for tile in tiles(len(rows), len(scorer.items), device):
        scores, had = scorer.for_vectors(scorer.users(users[tile])), scorer.likes.rows(users[tile])
        cells = torch.repeat_interleave(had.lengths), had.items.long()
        parts.append((scores[cells], scores.index_put_(cells, scores.new_tensor(-50)).logsumexp(1)))
    had, (scores, others) = scorer.likes.rows(users), map(torch.cat, zip(*parts, strict=True))
    owners = torch.repeat_interleave(had.lengths)
    again = liked.contains(owners, had.items[:, None])[:, 0].float()
    assert had.habits is not None
    return _Cases(
        owners, had.habits, scores, again, others, liked.lengths.float().index_add(0, owners, -again)
    )


@torch.enable_grad()
def _descend(bonus: RepeatBonus, cases: _Cases, standing: Tensor) -> None:
    """standing: [users], what each one's loss counts. The many other items enter as a Poisson count."""
    offsets, inputs = (cases.new_likes + 0.5).log() - cases.others, bonus.inputs(cases.habits, cases.scores)
    start = bonus.direct.clone()
    weights = [part.requires_grad_() for part in (bonus.inner, bonus.outer, bonus.direct, offsets)]
    optimizer, by_pair = Adam(weights, _LR), standing[cases.owners]
    for step in range(_STEPS):
        logits = cases.scores + bonus.of_inputs(inputs) + offsets.index_select(0, cases.owners)
        loss = functional.binary_cross_entropy_with_logits(logits, cases.again, by_pair, reduction="sum")
        loss = loss + standing @ ((cases.others + offsets).exp() - cases.new_likes * offsets)
        moved = bonus.inner, bonus.outer, (bonus.direct - start)[:-1]
        (loss + _PENALTY * sum(part.square().sum() for part in moved)).backward()
        optimizer.step(min(1, 2 * (1 - step / _STEPS)))
    for part in weights:
        part.requires_grad_(False)
