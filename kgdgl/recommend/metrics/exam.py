"""Held-out likes as an exam that any scorer can take, and the figures of its outcome."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.tiles import tiles
from kgdgl.data.splits import HeldOut
from kgdgl.ops.top_k import top_k
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.model.item_scorer import ItemScorer

#: Gives some users' scores for all the candidates, [users, candidates].
Scorer = Callable[[Tensor], Tensor]

CUTOFFS = (2, 10, 20, 50, 100)


@dataclass(frozen=True, eq=False)
class Exam:
    """Users with held-out likes. Rows are positions in `users`, and items are positions among the candidates.

    skipped: what each user is otherwise known to have met. negatives: one for each like, drawn evenly from
    the rest, or -1. wanted: each user's number of likes, those of unknown items included. strangers: how
    many users training never saw. misses: how many likes name an unknown user or item.
    """

    users: Tensor
    likes: UserItems
    skipped: UserItems
    negatives: Tensor
    wanted: Tensor
    columns: int
    strangers: float = 0.0
    misses: float = 0.0

    @classmethod
    def of(cls, held: HeldOut, seen: UserItems, candidates: np.ndarray, limit: int, seed: int) -> "Exam":
        """The exam of at most `limit` users, on the CPU. candidates: sorted items."""
        random, count = np.random.default_rng(seed), len(seen.lengths)
        likes, unknown = UserItems.of(_among(held.rows, candidates), count), held.unknown[:, 0]
        wanted = likes.lengths + torch.from_numpy(np.bincount(unknown[unknown >= 0], minlength=count))
        everyone = wanted.nonzero()[:, 0]
        users = everyone[torch.from_numpy(np.sort(random.permutation(len(everyone))[:limit]))]
        likes, share = likes.rows(users), len(users) / max(len(everyone), 1) or 1.0
        pairs, met = likes.pairs(), _among(seen.rows(users).pairs(), candidates)
        both = UserItems.of(np.concatenate([met, pairs]), len(users))
        met = met[~likes.contains(torch.from_numpy(met[:, 0]), torch.from_numpy(met[:, 1:]))[:, 0].numpy()]
        draws = torch.from_numpy(random.random(len(pairs)))
        negatives = both.absent(torch.from_numpy(pairs[:, 0]), len(candidates), draws)
        # Rows keep no names, so strangers are taken to have as many likes each as the others do.
        foreign, total = int((unknown < 0).sum()) * share, int(wanted[users].sum())
        strangers, misses = foreign * max(len(users), 1) / max(total, 1), foreign + total - len(pairs)
        skipped = UserItems.of(met, len(users))
        return cls(users, likes, skipped, negatives, wanted[users], len(candidates), strangers, misses)

    def taken(self, score: Scorer, device: torch.device) -> "Outcome":
        """Score every candidate for every user, a tile at a time."""
        users, owners = self.users.to(device), torch.repeat_interleave(self.likes.lengths).to(device)
        skipped = self.skipped.to(device).known(torch.arange(len(users), device=device))
        both = torch.stack([self.likes.items.long(), self.negatives.clamp(min=0)]).to(device)
        best, scores = both.new_empty(len(users), CUTOFFS[-1]), torch.empty(both.shape, device=device)
        for tile, found in _scored(score, users, self.columns):
            best[tile] = top_k(found, CUTOFFS[-1], skipped.of(tile))[1]
            span = slice(*self.likes.offsets[[tile.start, min(tile.stop, len(users))]].tolist())
            scores[:, span] = found[owners[span] - tile.start, both[:, span]]
        best, scores = best.cpu(), scores.cpu()
        return Outcome(self, best, scores[0], scores[1][self.negatives >= 0])


@dataclass(frozen=True, eq=False)
class Outcome:
    """best: each user's top 100, padded with -1. positives, negatives: the scores of the exam's."""

    exam: Exam
    best: Tensor
    positives: Tensor
    negatives: Tensor

    def metrics(self, calibration: Calibration | None = None) -> dict[str, float]:
        """AUC and F1 over all pairs; recall and NDCG by user. Without a calibration, F1 fits its own."""
        calibration = calibration or Calibration.fitted(self.positives, self.negatives)
        likes = len(self.positives) + self.exam.misses
        right, wrong = (
            int((calibration.probabilities(part) > 0.5).sum()) for part in (self.positives, self.negatives)
        )
        return {
            "auc": (float(self.wins().sum()) + self.exam.misses / 2) / likes,
            "f1": 2 * right / (likes + right + wrong),
            **self.rankings(),
            "coverage@10": int((self.best[:, :10].unique() >= 0).sum()) / self.exam.columns,
        }

    def wins(self) -> Tensor:
        """For each like, the share of all negatives that score lower; a tie counts half."""
        if not len(self.negatives):
            return torch.full_like(self.positives, 0.5)
        ordered = self.negatives.sort().values
        below = sum(
            torch.searchsorted(ordered, self.positives, right=right).double() for right in (False, True)
        )
        return below / (2 * len(ordered)) * ~self.positives.isnan()

    def found(self, k: int) -> Tensor:
        """Whether each like is in its user's top k."""
        owners = torch.repeat_interleave(self.exam.likes.lengths)
        return (self.best[owners, :k] == self.exam.likes.items[:, None]).any(1)

    def merit(self) -> float:
        """What to choose settings by: the top of the list, steadied by the rest of it."""
        figures = self.rankings()
        return figures["ndcg@10"] + figures["ndcg@100"]

    def rankings(self) -> dict[str, float]:
        """Recall and NDCG at each cutoff."""
        return {name: self._mean(values) for name, values in self.by_user.items()}

    @cached_property
    def by_user(self) -> dict[str, Tensor]:
        """Each user's recall and NDCG at each cutoff."""
        hits, wanted = (
            self.exam.likes.contains(torch.arange(len(self.best)), self.best).double(),
            self.exam.wanted,
        )
        gains = math.log(2) / torch.arange(2, CUTOFFS[-1] + 2, dtype=torch.float64).log()
        return {f"recall@{k}": hits[:, :k].sum(1) / wanted for k in CUTOFFS} | {
            f"ndcg@{k}": hits[:, :k] @ gains[:k] / gains.cumsum(0)[wanted.clamp(max=k) - 1] for k in CUTOFFS
        }

    def _mean(self, by_user: Tensor) -> float:
        return float(by_user.sum()) / (len(by_user) + self.exam.strangers)


def popularity(likes: Tensor) -> Scorer:
    """The baseline, which ranks items by their number of likes, [candidates]."""
    return lambda users: likes.log1p().expand(len(users), -1)


def _scored(score: Scorer, users: Tensor, columns: int) -> Iterator[tuple[slice, Tensor]]:
    if len(users):
        of_tile = score.by_tile(users) if isinstance(score, ItemScorer) else lambda tile: score(users[tile])
        for tile in tiles(len(users), columns, users.device):
            yield tile, of_tile(tile).float()


def _among(pairs: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The pairs whose item is a candidate, with its position in place of its id."""
    positions = np.full(max(int(pairs[:, 1].max(initial=0)), int(candidates[-1])) + 1, -1, np.int32)
    positions[candidates] = np.arange(len(candidates))
    found = np.stack([pairs[:, 0], positions[pairs[:, 1]]], axis=1)
    return found[found[:, 1] >= 0]
