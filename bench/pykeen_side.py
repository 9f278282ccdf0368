"""PyKEEN's side of bench.pykeen_links, in its own environment: python -m bench.pykeen_side JOB FILE.

FILE holds the job's keywords. Triples are ids, [n, 3]; sizes are the numbers of entities and of relations.
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.metrics.ranking import ArithmeticMeanRank, HitsAtK, InverseHarmonicMeanRank
from pykeen.models import CompGCN, ERModel, Model
from pykeen.nn.init import PretrainedInitializer
from pykeen.nn.modules import Interaction
from pykeen.training import LCWATrainingLoop, TrainingCallback
from pykeen.triples import CoreTriplesFactory
from torch import Tensor

from kgdgl.benchmarks.timing import Timing, side_by_side

Sizes = tuple[int, int]
Json = dict[str, Any]

_COMPOSITIONS = {"mult": "multiplication", "corr": "circularcorrelation"}
_METRICS = {
    "mrr": "inverse_harmonic_mean_rank",
    "mr": "arithmetic_mean_rank",
    **{f"hits@{k}": f"hits_at_{k}" for k in (1, 3, 10)},
}


class DistMultByProduct(Interaction):
    """DistMult as a matrix product. PyKEEN's own makes a [batch, entities, dim] tensor, and is far slower."""

    def forward(self, h: Tensor, r: Tensor, t: Tensor) -> Tensor:
        return torch.einsum("...d, ...d -> ...", h * r, t)


class ComplExByProduct(Interaction):
    """ComplEx in the same way, on real vectors whose second half is the imaginary part."""

    def forward(self, h: Tensor, r: Tensor, t: Tensor) -> Tensor:
        (a, b), (c, d) = h.chunk(2, -1), r.chunk(2, -1)
        return torch.einsum("...d, ...d -> ...", torch.cat([a * c - b * d, a * d + b * c], -1), t)


class _Enough(Exception):
    """Ends PyKEEN's training loop."""


def _factory(train: Tensor, sizes: Sizes) -> CoreTriplesFactory:
    return CoreTriplesFactory.create(train, *sizes, create_inverse_triples=True)


def _compgcn(factory: CoreTriplesFactory, dims: list[int], loss: str, **layer: Any) -> Model:
    return CompGCN(
        triples_factory=factory,
        encoder_kwargs={
            "entity_representations_kwargs": {"shape": dims[0], "initializer": "xavier_normal"},
            "dims": dims[1],
            "layer_kwargs": {**layer, "composition": _COMPOSITIONS[layer["composition"]]},
        },
        interaction=DistMultByProduct,
        loss=loss,
        random_seed=0,
    )


def _complex(factory: CoreTriplesFactory, dim: int, dropout: float) -> Model:
    table = {"shape": dim, "dropout": dropout, "initializer": "normal", "initializer_kwargs": {"std": 0.1}}
    return ERModel(
        triples_factory=factory,
        interaction=ComplExByProduct,
        entity_representations_kwargs=table,
        relation_representations_kwargs=table,
        loss="crossentropy",
        random_seed=0,
    )


def _train(
    model: Model, factory: CoreTriplesFactory, lr: float, callback: TrainingCallback, **settings: Any
) -> None:
    """Train on every entity as an answer to each distinct query, until `callback` raises `_Enough`."""
    optimizer = torch.optim.Adam(model.get_grad_params(), lr, fused=True)
    loop = LCWATrainingLoop(
        model=model, triples_factory=factory, optimizer=optimizer, automatic_memory_optimization=False
    )
    with contextlib.suppress(_Enough):
        loop.train(factory, sys.maxsize, callbacks=callback, use_tqdm=False, pin_memory=False, **settings)


def _evaluate(model: Model, triples: Tensor, known: Tensor, batch: int) -> dict[str, float]:
    metrics = [InverseHarmonicMeanRank(), ArithmeticMeanRank(), *map(HitsAtK, (1, 3, 10))]
    evaluator = RankBasedEvaluator(metrics=metrics, add_defaults=False)
    results = evaluator.evaluate(model, triples, batch, additional_filter_triples=known, use_tqdm=False)
    return {ours: results.get_metric(f"both.realistic.{theirs}") for ours, theirs in _METRICS.items()}


def steps(
    train: Tensor, sizes: Sizes, dims: list[int], cases: list[tuple[str, int]], count: int
) -> Iterator[Json]:
    """For each composition and batch size, `count` whole steps after the first."""
    factory = _factory(train, sizes)
    queries = sum(len((train[:, end] * sizes[1] + train[:, 1]).unique()) for end in (0, 2))
    for composition, batch in cases:
        model = _compgcn(factory, dims, "bcewithlogits", composition=composition, activation="tanh")
        _train(model, factory, 1e-3, clock := _StepClock(count + 1), batch_size=batch, label_smoothing=0.1)
        samples = torch.tensor(clock.starts[1:], dtype=torch.float64).diff().tolist()
        yield {"samples": samples, "queries": queries, "parameters": model.num_parameters}


class _StepClock(TrainingCallback):
    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps, self.starts = steps, list[float]()

    def pre_batch(self, **_: Any) -> None:
        self.starts.append(time.perf_counter())
        if len(self.starts) > self.steps:
            raise _Enough


def curve(
    train: Tensor, valid: Tensor, sizes: Sizes, dim: int, seconds: float, batch: int, lr: float, **recipe: Any
) -> Iterator[Json]:
    """The validation MRR as training goes on, for `seconds`. A recipe with a composition is CompGCN."""
    factory = _factory(train, sizes)

    def new_model() -> Model:
        if "composition" in recipe:
            return _compgcn(factory, [dim, dim], "crossentropy", **recipe)
        return _complex(factory, dim, **recipe)

    _train(new_model(), factory, lr, _StepClock(1), batch_size=batch)  # the first step imports much of torch
    model = new_model()
    watcher = _Watcher(lambda: _evaluate(model, valid, train, 128)["mrr"], seconds)
    _train(model, factory, lr, watcher, batch_size=batch)
    yield from watcher.points


class _Watcher(TrainingCallback):
    """Validates whenever training has run a tenth longer. Only the steps count toward a point's time."""

    def __init__(self, validate: Callable[[], float], seconds: float) -> None:
        super().__init__()
        self.validate, self.end = validate, time.perf_counter() + seconds
        self.points, self.trained, self.began = list[Json](), 0.0, list[float]()

    def pre_batch(self, **_: Any) -> None:
        self.began.append(time.perf_counter())

    def post_epoch(self, epoch: int, epoch_loss: float, **_: Any) -> None:
        now = time.perf_counter()
        self.trained += now - self.began[0]
        self.began.clear()
        if now > self.end or not self.points or self.trained > 1.1 * self.points[-1]["seconds"]:
            self.points.append({"epochs": epoch, "seconds": self.trained, "mrr": self.validate()})
        if now > self.end:
            raise _Enough


def evaluation(known: Tensor, test: Tensor, entities: Tensor, relations: Tensor) -> Iterator[Json]:
    """The metrics of DistMult with these vectors, and the evaluator's times at its quickest batch size."""
    interleaved = torch.stack(relations.chunk(2), 1).flatten(0, 1)  # PyKEEN puts each inverse at 2r + 1
    entity, relation = (
        {"shape": table.shape[1], "initializer": PretrainedInitializer(table)}
        for table in (entities, interleaved)
    )
    model = ERModel(
        triples_factory=_factory(known, (len(entities), len(relations) // 2)),
        interaction=DistMultByProduct,
        entity_representations_kwargs=entity,
        relation_representations_kwargs=relation,
        random_seed=0,
    )

    def timed(triples: Tensor, batch: int, rounds: int) -> Timing:
        return side_by_side({"": lambda: _evaluate(model, triples, known, batch)}, 0, rounds, warm_up=0)[""]

    metrics = _evaluate(model, test, known, 64)
    batch = min((16, 32, 64, 128, 256, 512), key=lambda batch: timed(test[:512], batch, 1).median)
    yield {"metrics": metrics, "batch": batch, "samples": timed(test, batch, 3).samples}


if __name__ == "__main__":
    job = {job.__name__: job for job in (steps, curve, evaluation)}[sys.argv[1]]
    print(json.dumps(list(job(**torch.load(sys.argv[2])))))
