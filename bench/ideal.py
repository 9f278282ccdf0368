"""The MRR that the generator of a planted graph would get itself, on a saved model's test queries."""

from pathlib import Path

import numpy as np
import torch

import kgdgl
from bench.planted import Chances
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.links.metrics import tested
from kgdgl.links.queries import both_directions
from kgdgl.store.saved import Saved


def ideal_mrr(folder: Path, chances: Chances) -> float:
    """Filtered. It knows every entity's group and its chance within it.

    Ties fall in a random order, as a model's do. Their mean rank would give a far lower figure.
    """
    predictor = kgdgl.CompGCN.job.read(Saved(folder), torch.device("cpu")).predictor
    facts, count = predictor.state.facts, chances.groups.max() + 1
    ids, shifts = chances.names.argsort()[_numbers(facts.entities)], chances.shifts[_numbers(facts.relations)]
    groups, shifts = chances.groups[ids], np.concatenate([shifts, -shifts])
    members = [np.flatnonzero(groups == group) for group in range(count)]
    part = tested(facts.held_out, facts.withheld, len(ids), predictor.options)
    queries, answers = both_directions(torch.tensor(part.rows), len(facts.relations))
    known, total = facts.known.answers(queries), 0.0
    for subject, relation, answer, start, end in zip(
        *queries, answers, known.starts, known.ends, strict=True
    ):
        weights = chances.tails if relation < len(facts.relations) else chances.heads
        rivals = np.setdiff1d(members[(groups[subject] + shifts[relation]) % count], known.values[start:end])
        leads = weights[ids[rivals]] - weights[ids[answer]]
        total += (1 / np.arange(1 + (leads > 0).sum(), 2 + (leads >= 0).sum())).mean()
    return float(total / (2 * len(part)))


def _numbers(names: Vocabulary) -> np.ndarray:
    return np.array([int(name[1:]) for name in names.names_of(np.arange(len(names)))])
