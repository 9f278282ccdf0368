"""A link predictor's metrics, beside those of the baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.data.splits import HeldOut
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.links.answers import LinkAnswers
from kgdgl.links.baselines import RelationFrequency
from kgdgl.links.candidate_runs import ranks_in_runs
from kgdgl.links.queries import both_directions
from kgdgl.links.ranks import link_ranks, rank_metrics, ranks_among

_MIN_SAMPLE = 1000


@dataclass(frozen=True)
class Ranked:
    """The relation of each query that was asked, and its rank by the model and by the baseline.

    `misses` more had a name that training never saw; `worst` is the number of candidates.
    """

    relations: Tensor
    model: Tensor
    baseline: Tensor
    misses: int
    worst: int

    def metrics(self) -> dict[str, Any]:
        queries = len(self.model) + self.misses
        if not queries:
            raise InputError("No test fact has its head or its tail among the candidates.")
        baseline = {"name": RelationFrequency.name, **rank_metrics(self.baseline, self.misses, self.worst)}
        return {**rank_metrics(self.model, self.misses, self.worst), "queries": queries, "baseline": baseline}

    def by_relation(self, names: Vocabulary) -> pd.DataFrame:
        columns = {
            "mrr": 1 / self.model,
            "hits@10": self.model <= 10,
            "baseline mrr": 1 / self.baseline,
            "baseline hits@10": self.baseline <= 10,
        }
        frame = pd.DataFrame({name: values.cpu().numpy() for name, values in columns.items()})
        groups = frame.groupby(names.names_of(self.relations.cpu().numpy() % len(names)))
        table = groups.size().to_frame("count").join(groups.mean()).rename_axis("relation").reset_index()
        return table.sort_values("count", ascending=False, kind="stable", ignore_index=True)


def bounded(part: HeldOut, products_per_query: int, products: float, seed: int) -> HeldOut:
    """`part`, or a seeded sample of it if ranking it would take more than `products` multiplications."""
    size = max(_MIN_SAMPLE, int(products / (2 * products_per_query)))
    if len(part) <= size:
        return part
    rows = part.joined()
    return HeldOut.of(rows[np.sort(np.random.default_rng(seed).choice(len(rows), size, replace=False))])


def ranked(model: LinkAnswers, part: HeldOut, candidates: Tensor, more_facts: Tensor | None = None) -> Ranked:
    """Filtered ranks in both directions, of the queries whose answer is a candidate."""
    entities, relations = model.sizes
    queries, answers = both_directions(torch.tensor(part.rows, device=model.device), relations)
    kept = torch.isin(answers, candidates).nonzero()[:, 0]
    kept = kept[queries.relations[kept].argsort(stable=True)]
    queries, answers = queries.of(kept), answers[kept]
    known = model.known(queries, more_facts)
    ours = ranks_in_runs(model.scorer, queries, answers, known, candidates)
    theirs = link_ranks(model.baseline.scorer(candidates), queries, answers, known, candidates, fewest=1)
    missed = part.unknown[:, ::2]
    misses = missed.size if len(candidates) == entities else np.isin(missed, candidates.cpu().numpy()).sum()
    return Ranked(queries.relations, ours, theirs, int(misses), len(candidates))


def ranked_against(
    model: LinkAnswers, triples: np.ndarray, heads: np.ndarray | None, tails: np.ndarray | None
) -> Ranked:
    """Unfiltered ranks among each triple's wrong `heads` and `tails` [n, m], of which -1 ranks last."""
    named = (triples >= 0).all(1)
    queries, answers = both_directions(torch.tensor(triples[named], device=model.device), model.sizes[1])
    count = len(answers) // 2
    sides = [
        (rows, wrong)
        for rows, wrong in ((slice(count), tails), (slice(count, None), heads))
        if wrong is not None
    ]
    relations, ranks = [], []
    for rows, wrong in sides:
        choices = torch.cat([answers[rows, None], torch.tensor(wrong[named], device=model.device)], dim=1)
        both = (
            source.scores(queries.of(rows), choices).masked_fill(choices < 0, -torch.inf)
            for source in (model, model.baseline)
        )
        relations.append(queries.relations[rows])
        ranks.append(torch.stack([ranks_among(scores[:, 0], scores[:, 1:]) for scores in both]))
    ours, theirs = torch.cat(ranks, dim=1)
    worst = 1 + max(wrong.shape[1] for _, wrong in sides)
    return Ranked(torch.cat(relations), ours, theirs, len(sides) * int((~named).sum()), worst)
