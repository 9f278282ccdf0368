"""Fitting to a log with times: train and tune, catch up with the validation likes, test, and catch up again.

What sells and who buys it change within weeks, so a model that stopped where validation starts would be
stale on its first day.
"""

import logging
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from kgdgl.answers.calibration import Calibration
from kgdgl.data.splits import HeldOut, reported
from kgdgl.fitting.trainer import Trained
from kgdgl.nn.table import split_tables
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.data.moment import Ageing, Moment
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.metrics.ageing_choice import RECENCIES, chosen_ageing
from kgdgl.recommend.metrics.measures import calibrated, measured, validation_exam
from kgdgl.recommend.model.fixed_fields import new_module
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.objective.building import RecommenderTrainer, first_objective, new_objective
from kgdgl.recommend.objective.problem import RecommendationProblem
from kgdgl.recommend.objective.sequences import Sequences
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.recommend.predictor.past import Past
from kgdgl.recommend.predictor.predictor import ItemPredictor
from kgdgl.store.tensors import weights_of
from kgdgl.training.loop import Plan

log = logging.getLogger("kgdgl")

_REVISED = 3.0  # catching up trains on so many times the likes that are new, the latest ones
_CATCHING_RATE, _WARMUP = 0.5, 10  # times the learning rate; steps
_BOOSTS = 1.0, 1.3, 1.7, 2.2, 3.0, 5.0
_BUDGET_SHARE = 0.15  # of a time budget, for each catching up
_NOTHING = HeldOut.of(np.empty((0, 2), np.int32))


@dataclass(frozen=True, eq=False)
class _Stage:
    """A model that knows all of `timeline`."""

    timeline: Timeline
    record: Record
    module: Recommender
    problem: RecommendationProblem

    def scorer(self) -> ItemScorer:
        return ItemScorer.of(self.module, self.problem.fields, self.record, self.record.histories)


def train_in_time(
    data: RecommendationData, record: Record, options: RecommenderOptions, trainer: RecommenderTrainer
) -> Trained:
    """record: that of `data`. options: filled."""
    assert data.timeline
    tuning = Record.of(data.trial) if data.trial else record
    first, *cuts = sorted({*(data.trial or data).cuts, np.inf})
    stage = _first_stage(data.timeline.before(first), tuning, options, trainer, len(cuts))
    options = options.filled(**stage.module.tuned_options())
    recency, calibration, validation = trainer.run.ranks.led(lambda: _settled(stage, options, trainer))
    stage, past = _with_recency(stage, recency, options), None
    for place, cut in enumerate(cuts):
        past = Past.of(stage.record, stage.module) if record.test and data.cuts[1] < cut else None
        plan = _plan(options, trainer, len(cuts) - place - 1)
        stage = _caught_up(stage, data.timeline.before(cut), options, trainer, plan)
    final = replace(stage.record, valid=record.valid, test=record.test, train=record.likes if cuts else None)
    predictor = ItemPredictor(
        stage.module, final, stage.problem.fields, options, Calibration(*calibration), []
    )
    predictor = replace(predictor, past=past, validation=validation if cuts and record.valid else {})
    return Trained(options, partial(_concluded, predictor))


def _first_stage(
    timeline: Timeline, record: Record, options: RecommenderOptions, trainer: RecommenderTrainer, later: int
) -> _Stage:
    """later: how many stages follow."""
    exam, earlier = (
        validation_exam(record, options),
        trainer.earlier and trainer.earlier.predictor.record.moment,
    )
    ageing = (
        earlier.ageing if earlier and not record.valid else chosen_ageing(timeline, exam, options.repeats)
    )
    record = _at(record, timeline, ageing, options)
    problem = _in_order(
        RecommendationProblem.of(record, options, trainer.run.device), timeline, ageing, options
    )
    if trainer.earlier and not record.valid:
        options = options.filled(**trainer.earlier.predictor.module.tuned_options())
    objective = first_objective(record, problem, options, trainer)
    trainer.train(objective, _plan(options, trainer, later))
    return _Stage(timeline, record, objective.module, problem)


@torch.no_grad()
def _settled(
    stage: _Stage, options: RecommenderOptions, trainer: RecommenderTrainer
) -> tuple[float, tuple[float, float], dict[str, Any]]:
    """The recency, the calibration and the validation's metrics. It also sets what the module has of that."""
    assert stage.record.moment
    if not stage.record.valid:
        earlier = trainer.earlier.predictor if trainer.earlier else None
        for name, value in earlier.module.named_buffers() if earlier else ():
            if not value.dim():  # the others came with the weights
                stage.module.get_buffer(name).copy_(value)
        return stage.record.moment.ageing.recency, earlier.calibration if earlier else Calibration(), {}

    best = (
        _best_weighed(stage, options) if stage.problem.sequences and len(stage.problem.exam.users) else stage
    )
    assert best.record.moment
    calibration = calibrated(scorer := best.scorer(), best.record, options)
    metrics = measured(scorer, best.record, "validation", best.record.valid, calibration, options)[0]
    return best.record.moment.ageing.recency, calibration, metrics


def _best_weighed(stage: _Stage, options: RecommenderOptions) -> _Stage:
    """How much the trend counts, and then how much more recent likes do.

    Training predicts the very next likes, often of the same order. Over the weeks that answers must serve,
    a history says less than that, and the trend more.
    """
    boost = stage.module.get_buffer("trend_boost")

    def merit(each: _Stage, times: float) -> float:
        boost.fill_(times)
        return stage.problem.exam.taken(each.scorer(), boost.device).merit()

    chosen = max(_BOOSTS, key=partial(merit, stage))
    stages = (_with_recency(stage, recency, options) for recency in RECENCIES)
    return max(stages, key=partial(merit, times=chosen))  # which leaves the module with the chosen boost


def _caught_up(
    stage: _Stage, timeline: Timeline, options: RecommenderOptions, trainer: RecommenderTrainer, plan: Plan
) -> _Stage:
    """The papers' architecture keeps its weights, and learns only the histories and the trend."""
    assert stage.record.moment and options.lr
    record = _at(stage.record, timeline, ageing := stage.record.moment.ageing, options)
    if not stage.problem.sequences:
        return replace(stage, timeline=timeline, record=record)
    new_likes = max(1, len(timeline.pairs) - len(stage.timeline.pairs))
    since = float(np.quantile(timeline.first, max(0, 1 - _REVISED * new_likes / len(timeline.pairs))))
    exam = validation_exam(replace(record, valid=_NOTHING), options)
    problem = replace(stage.problem, likes=record.likes.to(trainer.run.device), exam=exam, record=record)
    problem = _in_order(problem, timeline, ageing, options, since)
    module = trainer.built(lambda: new_module(record, problem.fields, options))
    _carry(stage.module, module)
    objective = new_objective(module, problem, replace(options, lr=options.lr * _CATCHING_RATE))
    title = f"Catching up with {new_likes:,} later likes"
    brief = replace(plan, epochs=options.epochs, warmup=_WARMUP, is_trial=True, title=title, stage="later")
    trainer.train(objective, brief)
    return _Stage(timeline, record, module, problem)


@torch.no_grad()
def _carry(old: Recommender, new: Recommender) -> None:
    """After training, the first process has a split table whole, and the others still their parts."""
    sources, tables = weights_of(old), {id(table.weight): table for table in split_tables(new)}
    for name, weight in weights_of(new).items():
        table = tables.get(id(weight))
        weight.copy_(sources[name][:: table.parts] if table and not table.rank else sources[name])


def _at(record: Record, timeline: Timeline, ageing: Ageing, options: RecommenderOptions) -> Record:
    """The record at a timeline's end."""
    paper = options.architecture == "paper"
    moment = Moment.ending(timeline, ageing._replace(recency=0.0) if paper else ageing, options.repeats)
    histories = moment.histories(timeline)
    return replace(record, likes=record.likes if paper else histories, histories=histories, moment=moment)


def _with_recency(stage: _Stage, recency: float, options: RecommenderOptions) -> _Stage:
    assert stage.record.moment
    if recency == (ageing := stage.record.moment.ageing).recency:
        return stage
    return replace(stage, record=_at(stage.record, stage.timeline, ageing._replace(recency=recency), options))


def _in_order(
    problem: RecommendationProblem,
    timeline: Timeline,
    ageing: Ageing,
    options: RecommenderOptions,
    since: float = -math.inf,
) -> RecommendationProblem:
    if options.architecture == "paper":
        return problem
    trained = ageing._replace(recency=RECENCIES[0])
    return replace(problem, sequences=Sequences(problem.likes, timeline, trained, options.repeats, since))


def _plan(options: RecommenderOptions, trainer: RecommenderTrainer, later: int) -> Plan:
    """It leaves time for the `later` stages."""
    plan = trainer.plan(options)
    if plan.deadline is None or not options.max_minutes or options.architecture == "paper":
        return plan
    return replace(plan, deadline=plan.deadline - later * _BUDGET_SHARE * 60 * options.max_minutes)


def _concluded(predictor: ItemPredictor) -> tuple[ItemPredictor, dict[str, Any]]:
    split, held = reported(predictor.record.valid, predictor.record.test)
    metrics, rows = predictor.measured(split, held) if held else ({"split": "none"}, [])
    return replace(predictor, by_popularity=rows), metrics
