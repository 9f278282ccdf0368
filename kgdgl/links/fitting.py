"""Training a link predictor: the tables, then the paths, then the gate and the probabilities."""

import dataclasses
import functools
import logging
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgdgl.data.inheritance import features_like
from kgdgl.data.numbering import among
from kgdgl.data.splits import HeldOut
from kgdgl.fitting.trainer import Trained, Trainer
from kgdgl.fitting.warm_start import copy_weights, unseen
from kgdgl.links.data import LinkData
from kgdgl.links.defaults import TABLES_SHARE, GraphSize, filled, memory_needs, unhurried
from kgdgl.links.facts import LinkFacts
from kgdgl.links.lesson import Lesson, focus_of, graph_of
from kgdgl.links.metrics import bounded
from kgdgl.links.model.link_model import LinkModel, Taught
from kgdgl.links.model.tables import TableModel
from kgdgl.links.objective import BinaryObjective, LinkObjective, LinkProblem, SoftmaxObjective
from kgdgl.links.options import LinkOptions
from kgdgl.links.path_count import SIDES
from kgdgl.links.path_fitting import trained_paths
from kgdgl.links.paths.defaults import branching_of
from kgdgl.links.predictor import LinkPredictor
from kgdgl.links.sketch import sketch
from kgdgl.links.state import LinkState
from kgdgl.links.tuning import narrowed, trial_epochs, tuned
from kgdgl.links.validation import better_side, calibrated
from kgdgl.nn.feature_input import unit_rows
from kgdgl.training.loop import Plan
from kgdgl.training.memory import check_memory
from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")

type LinkTrainer = Trainer[LinkOptions, LinkPredictor]

_VALIDATION_PRODUCTS = 1e11  # multiplications that a validation may take before it uses a sample
_REHEARSAL_SHARE = 0.1  # of a budget


def train(data: LinkData, options: LinkOptions, trainer: LinkTrainer) -> Trained[LinkOptions, LinkPredictor]:
    data, learnt, is_fresh = _unseen(data, trainer)
    targets = int(
        np.isin(data.train[:, 1], data.relations.require(options.target_relation, "relation")).sum()
    )
    size = GraphSize(
        len(data.entities), len(data.relations), len(data.train), branching_of(data.train), targets
    )
    device = trainer.run.device
    options = trainer.scheduled(_filled(options, size, trainer))
    check_memory(memory_needs(options, size, device.type == "cpu"), device)
    objective_of = functools.partial(_table_objective, trainer, _features(data, trainer))
    options = tuned(data, options, Trials(trainer.run, objective_of))
    lesson = Lesson.of(data, options)
    tables = _trained_tables(
        objective_of(lesson.learnt, options, is_warm=bool(trainer.earlier)), data, options, trainer
    )
    if trainer.run.is_stopped:
        lesson = Lesson.of(data, options := dataclasses.replace(options, paths=0))
    rehearsed = tables
    if len(lesson.checked.valid.rows) and not (is_fresh and lesson.checked is lesson.learnt):
        brief = narrowed(unhurried(options, trainer.given, size))
        rehearsed = _rehearsed(objective_of(lesson.checked, brief), brief, trainer)
    graph = graph_of(lesson.learnt, device)
    paths = trained_paths(lesson, graph, options, size, trainer) if options.paths else None
    module = LinkModel(tables, paths).eval()
    checked = graph if lesson.checked is lesson.learnt else graph_of(lesson.checked, device)

    def measured() -> tuple[LinkPredictor, dict[str, Any]]:
        calibration, side = None, SIDES[0]
        if len(lesson.checked.valid.rows):
            calibration = calibrated(
                module, rehearsed, lesson.checked, checked, data.train, options.split_seed
            )
            side = better_side(lesson.checked, checked, options.split_seed)
        checked.drop_indexes()
        facts = LinkFacts.of(data, device)
        state = LinkState(module, facts, Taught(facts.entities, facts.train), calibration, side)
        predictor = LinkPredictor(state, options)
        metrics = predictor.evaluate() if facts.held_out else {"split": "none"}
        state.drop_exam()
        return predictor, metrics

    return Trained(options, measured, learnt)


def _filled(options: LinkOptions, size: GraphSize, trainer: LinkTrainer) -> LinkOptions:
    if trainer.earlier:
        earlier = trainer.earlier.record.options
        options = options.filled(paths=earlier.paths or None)
        usual = filled(dataclasses.replace(options, epochs=None), size)  # a brief refresh needs no new layer
        options = options.filled(layers=earlier.layers or usual.layers)
    settled = filled(options, size)
    if options.paths is None and not settled.paths:
        log.warning(
            "The budget is too short for paths on this graph, so only the tables train. --paths 3 insists."
        )
    return settled


def _unseen(data: LinkData, trainer: LinkTrainer) -> tuple[LinkData, Tensor | None, bool]:
    """What `unseen` gives, and whether the validation facts are new to the model to start from."""
    if trainer.earlier is None:
        return data, None, True
    state = trainer.earlier.predictor.state
    entities, relations = (state.taught.entities, data.entities), (state.facts.relations, data.relations)
    taught = state.taught.graph.triples.numpy()
    data, learnt = unseen(data, taught, trainer.earlier.record.learnt, [entities, relations, entities])
    return data, learnt, not among(data.valid.rows, learnt.numpy()).any()


def _features(data: LinkData, trainer: LinkTrainer) -> Tensor | None:
    """The scaled features: those given, or else the earlier model's."""
    if data.features is not None:
        return unit_rows(torch.from_numpy(data.features))
    state = trainer.earlier.predictor.state if trainer.earlier else None
    if state is None or (features := state.module.tables.features) is None:
        return None
    return torch.from_numpy(
        np.nan_to_num(features_like(data.entities, state.taught.entities, features.cpu().numpy()))
    )


def _table_objective(
    trainer: LinkTrainer, features: Tensor | None, data: LinkData, options: LinkOptions, is_warm: bool = False
) -> LinkObjective:
    """is_warm: whether an earlier model's rows will be copied in, which a new sketch would not match."""
    count, device = len(data.entities), trainer.run.device
    module = trainer.built(lambda: TableModel(count, len(data.relations), features, options))
    sample = bounded(
        HeldOut.of(data.valid.rows), count * (options.dim or 1), _VALIDATION_PRODUCTS, options.split_seed
    )
    valid = (torch.tensor(rows, device=device) for rows in (data.valid.rows, sample.rows))
    focus = None if trainer.run.began_in_format_1 else focus_of(data, options, device)
    problem = LinkProblem(graph_of(data, device), next(valid), next(valid), focus)
    if options.layer_start == "structure" and module.own is not None and not is_warm:
        # From a graph of its own, so that this index does not stay in memory while the tables train.
        rows = sketch(graph_of(data, device).paths.adjacency, module.inputs.weight.shape[1], options.seed)
        module.inputs.weight.data.copy_(module.inputs.share_of(rows))
    return (BinaryObjective if options.loss == "binary" else SoftmaxObjective)(module, problem, options)


def _trained_tables(
    objective: LinkObjective, data: LinkData, options: LinkOptions, trainer: LinkTrainer
) -> TableModel:
    tables, plan = objective.module, trainer.plan(options)
    if trainer.earlier:
        state = trainer.earlier.predictor.state
        earlier = state.module.tables
        alike = (tables.own is None) == (earlier.own is None)
        names = tables.row_names(state.taught.entities, state.facts.relations)
        copy_weights(
            tables.parts(alike), tables.row_names(data.entities, data.relations), earlier.parts(alike), names
        )
    if options.paths and options.max_minutes:
        plan = dataclasses.replace(plan, deadline=trainer.run.deadline(TABLES_SHARE * options.max_minutes))
    trainer.train(objective, plan)
    return tables


def _rehearsed(objective: LinkObjective, options: LinkOptions, trainer: LinkTrainer) -> TableModel:
    """Tables that have learnt the validation facts cannot fit the gate, so a short run stands in."""
    assert options.batch_size
    deadline = options.max_minutes and time.monotonic() + 60 * _REHEARSAL_SHARE * options.max_minutes
    epochs = trial_epochs(options)
    plan = Plan(
        options.batch_size,
        options.seed,
        epochs,
        deadline=deadline,
        is_trial=True,
        title="Tables for the gate",
    )
    trainer.train(objective, plan)
    return objective.module
