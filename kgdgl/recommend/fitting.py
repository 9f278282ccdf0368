"""Fitting a recommender: its defaults, its need of memory, its training and its figures."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import torch

from kgdgl.answers.calibration import Calibration
from kgdgl.data.splits import reported
from kgdgl.fitting.trainer import Trained
from kgdgl.fitting.warm_start import unseen
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.in_time import train_in_time
from kgdgl.recommend.metrics.measures import calibrated, measured
from kgdgl.recommend.model.fixed_fields import FixedFields
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.objective.building import RecommenderTrainer, first_objective
from kgdgl.recommend.objective.history_examples import Splitter
from kgdgl.recommend.objective.problem import RecommendationProblem, RecommenderObjective
from kgdgl.recommend.options import KGNNLSOptions, RecommenderOptions
from kgdgl.recommend.predictor.predictor import ItemPredictor
from kgdgl.training.memory import Need, check_memory
from kgdgl.training.processes import process_count
from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")


class _Settled(NamedTuple):
    """What validation decides besides the weights. tuned: τ and c by their options' names."""

    tuned: dict[str, float]
    calibration: tuple[float, float]
    unused_offset: float

    @classmethod
    def of(cls, module: Recommender, calibration: Calibration) -> Self:
        return cls(module.tuned_options(), calibration, float(getattr(module, "unused_offset", 0)))


def train(data: RecommendationData, options: RecommenderOptions, trainer: RecommenderTrainer) -> Trained:
    """What validation would settle comes, where there is none, from the earlier model or from a trial."""
    asked, earlier, learnt = options, trainer.earlier.predictor if trainer.earlier else None, None
    if trainer.earlier and earlier:
        names = [(earlier.record.users, data.users), (earlier.record.items, data.items)]
        if not (options.repeats and earlier.record.moment and earlier.record.moment.now < data.cuts[1]):
            fresh, learnt = unseen(data, earlier.record.likes.pairs(), trainer.earlier.record.learnt, names)
            # Without the pairs that were learnt, validation would say that nothing is ever repeated.
            data = replace(fresh, valid=data.valid) if options.repeats else fresh
    record = Record.of(data)
    read = {"min_rating": data.summary.get("min_rating"), "split": "time" if data.is_timed else "random"}
    options = trainer.scheduled(_filled(options.filled(**read), record))
    check_memory(_memory_needs(options, record), trainer.run.device)
    if data.timeline:
        return replace(train_in_time(data, record, options, trainer), learnt=learnt)
    settled = _tried(data.trial, asked, trainer) if data.trial and data.trial.valid else None
    if earlier and not record.valid:
        settled = _Settled.of(earlier.module, earlier.calibration)
    objective = _objective(record, options.filled(**settled.tuned) if settled else options, trainer)
    trainer.train(objective, trainer.plan(options))
    options = options.filled(**objective.module.tuned_options())
    parts = objective.module, record, objective.problem.fields, options
    return Trained(options, partial(_concluded, *parts, settled), learnt)


def _concluded(
    module: Recommender,
    record: Record,
    fields: FixedFields,
    options: RecommenderOptions,
    settled: _Settled | None,
) -> tuple[ItemPredictor, dict[str, Any]]:
    scorer, (split, held) = (
        ItemScorer.of(module, fields, record, record.likes),
        reported(record.valid, record.test),
    )
    calibration = Calibration(*settled.calibration) if settled else calibrated(scorer, record, options)
    if isinstance(module, HistoryRecommender):
        log.info("The model has --temperature %s --graph-prior %s.", options.temperature, options.graph_prior)
        module.unused_offset += settled.unused_offset if settled else 0
    metrics, rows = measured(scorer, record, split, held, calibration, options) if held else ({}, [])
    return ItemPredictor(module, record, fields, options, calibration, rows), metrics or {"split": "none"}


def _objective(
    record: Record, options: RecommenderOptions, trainer: RecommenderTrainer
) -> RecommenderObjective:
    return first_objective(
        record, RecommendationProblem.of(record, options, trainer.run.device), options, trainer
    )


def _tried(data: RecommendationData, options: RecommenderOptions, trainer: RecommenderTrainer) -> _Settled:
    log.info("A trial on the default split comes first, to tune the model and its probabilities.")
    record = Record.of(data)
    objective = _objective(record, options := _filled(options, record), trainer)

    @torch.no_grad()
    def settled(module: Any) -> _Settled:
        scorer = ItemScorer.of(module, objective.problem.fields, record, record.likes)
        return _Settled.of(module, calibrated(scorer, record, options))

    return _Settled(*Trials(trainer.run, lambda *_: objective).measure(record, options, settled, share=0.4))


def _filled(options: RecommenderOptions, record: Record) -> RecommenderOptions:
    """`options` with every size and rate decided."""
    if options.architecture == "paper":
        return options.filled(dim=16, negatives=1, batch_size=128, lr=5e-4, l2=1e-4, epochs=50, patience=5)
    examples = len(Splitter(record.likes).owners)
    spread = options.neighbors ** max(options.hops - 1, 0)
    options = options.filled(
        batch_size=max(16, min(4096 // spread, max(examples // 128, min(256, examples // 8))))
    )
    assert options.batch_size
    epochs = min(60, max(4, round(300 * options.batch_size / examples)))
    return options.filled(dim=128, negatives=512, lr=0.05, l2=30.0, epochs=epochs)


def _memory_needs(options: RecommenderOptions, record: Record) -> list[Need]:
    assert options.dim and options.batch_size and options.negatives
    paper, row = options.architecture == "paper", 4 * options.dim
    rows = (len(record.nodes) + paper * len(record.users)) / (process_count() if options.shard else 1)
    leaves, inner = options.neighbors**options.hops, options.neighbors ** max(options.hops - 1, 0)
    trees = options.batch_size * (1 + options.negatives if paper else Splitter(record.likes).targets)
    step = trees * (48 * leaves + 10 * row * inner) + 6 * row * min(trees * leaves, len(record.nodes))
    if not paper:
        negatives = min(options.negatives, len(record.items))
        queries = options.batch_size * (
            2**options.hops if getattr(options, "aggregator", "") == "concat" else 1
        )
        step += 24 * queries * (negatives * inner + min(negatives * leaves, len(record.nodes)))
    if isinstance(options, KGNNLSOptions) and options.ls_weight:
        step += 80 * (trees if paper else 256) * options.neighbors**options.ls_hops
    fields = 32 * options.neighbors * (len(record.items) if options.hops < 2 else len(record.nodes))
    return [
        Need("the embeddings and their optimiser", rows * row * (3 if paper else 2), "a smaller --dim"),
        Need("one step", step + fields, "a smaller --batch-size, --neighbors or --hops"),
        Need("the likes and the graph", 32 * len(record.histories) + 100 * len(record.triples), "less data"),
    ]
