"""Fitting the gate on held-out facts, which neither the tables nor the paths have learnt."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.links.model.gate import LINKED, NO_ROW, UNLISTED
from kgdgl.links.model.mixture import Mixture
from kgdgl.links.shortlist import Shortlist
from kgdgl.training.adam_optimizer import Adam

_STEPS, _RATE = 100, 0.2
_ABSOLUTE = 0.3  # the weight of the loss that makes scores comparable between queries
_RANKS, _SHARPNESS = 50.0, 4.0  # on a large graph, the weight of reciprocal ranks and their slope
_NEW = "new_candidate", "new_subject"
_NEW_QUERIES = 1000


def fit_gate(mixture: Mixture, listed: Shortlist) -> Tensor:
    """Fit the gate to the scores of the tables and the paths. Returns the mixture's scores, [Q, K].

    No validation fact has an entity without a row, so the terms for those are fitted with rows withheld.
    """
    gate, relations = mixture.gate, listed.queries.relations
    own, theirs, paths = mixture.evidenced(listed.queries, listed.candidates, listed.scores[1])
    listed = listed._replace(scores=torch.stack([listed.scores[0], paths]))
    gate.typical.copy_(listed.scores[:, :, 0].mean(1))

    def loss(rows: slice, subjects: Tensor, candidates: Tensor) -> Tensor:
        scores = gate(relations[rows], subjects[rows], candidates[rows], *listed.scores[:, rows])
        total = _loss(scores, listed.weights[rows])
        if mixture.paths.shortlists:
            # Here the likelihood is mostly about answers that rank in the thousands, and can cost MRR.
            total = total - _RANKS * _smooth_reciprocal_ranks(scores, listed.weights[rows]).sum()
        return total

    usual = [weight for name, weight in gate.terms.items() if name not in _NEW]
    _minimise(usual, lambda: loss(slice(None), own, theirs), _STEPS)
    some, places = slice(None, None, 1 + len(own) // _NEW_QUERIES), torch.arange(len(own), device=own.device)
    withheld = torch.where(
        (listed.candidates + places[:, None]) % 3 == 0, NO_ROW + theirs % UNLISTED // LINKED * LINKED, theirs
    )
    nobody = torch.full_like(own, NO_ROW)
    new = [gate.terms[name] for name in _NEW]
    _minimise(new, lambda: loss(some, own, withheld) + loss(some, nobody, theirs), _STEPS // 2)
    gate.zero_grad()
    return gate(relations, own, theirs, *listed.scores)


def _loss(scores: Tensor, weights: Tensor) -> Tensor:
    """The summed softmax loss of the first column, and some of the loss of telling each true or false."""
    ranking = (scores + weights.log()).logsumexp(1) - scores[:, 0]
    absolute = (functional.softplus(scores) * weights).sum(1) - scores[:, 0]
    return (ranking + _ABSOLUTE * absolute).sum()


def _smooth_reciprocal_ranks(scores: Tensor, weights: Tensor) -> Tensor:
    ahead = torch.sigmoid(_SHARPNESS * (scores[:, 1:] - scores[:, :1]))
    return 1 / (1 + (ahead * weights[:, 1:]).sum(1))


@torch.enable_grad()
def _minimise(weights: Sequence[Tensor], loss: Callable[[], Tensor], steps: int) -> None:
    """Each weight has a standard normal prior."""
    optimizer = Adam(weights, _RATE)
    for step in range(steps):
        (loss() + sum(weight.square().sum() for weight in weights) / 2).backward(inputs=list(weights))
        optimizer.step(1 - step / steps)
