"""Why label smoothness changes so little: what its labels know, and what the weights it trains can do."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

import kgdgl
from bench.recommenders.sets import arguments, files, mapped, protocol, summarised
from bench.results import report
from kgdgl.nn.label_smoothness import root_labels
from kgdgl.ops.labels import item_labels
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.metrics.exam import Outcome
from kgdgl.recommend.metrics.measures import validation_exam
from kgdgl.recommend.model.fixed_fields import FixedFields
from kgdgl.recommend.options import KGNNLSOptions

DATA, SHARES, WEIGHTS = "Last.FM", (1.0, 0.2), (0, 1)


class Job(NamedTuple):
    share: float
    seed: int
    preset: str = "default"
    weight: float = 0


def thinned(job: Job) -> dict[str, Any]:
    """The keywords of `fit`, with a share of the training likes and the held-out ones of their users."""
    data = RecommendationData.read(
        **files(DATA), options=KGNNLSOptions(split_seed=job.seed, **protocol(DATA))
    )
    train = data.train[np.random.default_rng(job.seed).random(len(data.train)) < job.share]
    parts = {"interactions": train, "valid": data.valid.rows, "test": data.test.rows}
    parts = {name: rows[np.isin(rows[:, 0], train[:, 0])] for name, rows in parts.items()}
    return files(DATA) | {
        name: pd.DataFrame({"user": data.users.names_of(rows[:, 0]), "item": data.items.names_of(rows[:, 1])})
        for name, rows in parts.items()
    }


def signal(job: Job) -> dict[str, float]:
    """What reaches the validation likes from their users' training likes, with all relations alike."""
    options = KGNNLSOptions(linked_only=True, seed=job.seed)
    record = Record.of(RecommendationData.read(**thinned(job), options=options))
    exam, likes, items = validation_exam(record, options), record.likes, len(record.items)
    trees = FixedFields.drawn(record.index(options), items, replace(options, hops=options.ls_hops))
    users = exam.users.repeat_interleave(exam.likes.lengths).repeat(2)
    fields = trees.of(torch.cat([exam.likes.items, exam.negatives.int()]))
    marks = [item_labels(level, users, likes.offsets, likes.items, items) for level in fields.nodes[1:]]
    scores = torch.zeros(len(users), len(record.relations), requires_grad=True)
    labels = root_labels(fields, scores.exp(), marks)
    (slopes,) = torch.autograd.grad(labels.sum(), scores)
    reached = (torch.cat(marks, 1) == 1).any(1)
    outcome = Outcome(exam, exam.users, *(labels.detach() * reached).chunk(2))
    return {
        "likes with a like in their field": float(reached.chunk(2)[0].float().mean()),
        "likes with a gradient": float((slopes.chunk(2)[0].abs() > 1e-4).any(1).float().mean()),
        "auc of the labels": float(outcome.wins().mean()),
    }


def effect(job: Job) -> dict[str, float]:
    options = {"preset": job.preset, "seed": job.seed, "ls_weight": job.weight, "linked_only": True}
    model = kgdgl.KGNNLS(**options).fit(**thinned(job))
    figures = {figure: model.metrics[figure] for figure in ("auc", "recall@10")}
    with torch.no_grad():
        model.module.relations.weight.zero_()
    return figures | {"auc, one attention for all": model.evaluate()["auc"]}


def main() -> None:
    given = arguments(__doc__).parse_args()

    def row(function: Any, share: float, **settings: Any) -> dict[str, Any]:
        jobs = [Job(share, seed, **settings) for seed in range(given.seeds)]
        return {"likes": f"{share:.0%}"} | settings | summarised(mapped(function, jobs, given.workers))

    method = f"{DATA} with a share of its training likes; mean ± standard deviation over {given.seeds} seeds."
    report("recommender-labels", [row(signal, share) for share in SHARES], method)
    rows = [
        row(effect, share, preset=preset, weight=weight)
        for preset in ("default", "paper")
        for share in SHARES
        for weight in WEIGHTS
    ]
    report("recommender-smoothness", rows, method)


if __name__ == "__main__":
    main()
