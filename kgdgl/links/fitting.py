"""Training a link predictor."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgdgl.data.splits import HeldOut
from kgdgl.fitting.trainer import Trained, Trainer
from kgdgl.fitting.warm_start import copy_weights, unseen
from kgdgl.links.data import LinkData
from kgdgl.links.defaults import GraphSize, filled, memory_needs
from kgdgl.links.facts import LinkFacts
from kgdgl.links.graph import LinkGraph
from kgdgl.links.metrics import bounded
from kgdgl.links.model.link_model import LinkModel
from kgdgl.links.model.tables import TableModel
from kgdgl.links.objective import BinaryObjective, LinkObjective, LinkProblem, SoftmaxObjective
from kgdgl.links.options import LinkOptions
from kgdgl.links.predictor import LinkPredictor
from kgdgl.links.tuning import tuned
from kgdgl.nn.feature_input import unit_rows
from kgdgl.training.memory import check_memory
from kgdgl.training.trials import Trials

type LinkTrainer = Trainer[LinkOptions, LinkPredictor]

_VALIDATION_PRODUCTS = 1e11  # multiplications that a validation may take before it uses a sample


def train(data: LinkData, options: LinkOptions, trainer: LinkTrainer) -> Trained[LinkOptions, LinkPredictor]:
    data, learnt = _unseen(data, trainer)
    size = GraphSize(len(data.entities), len(data.relations), len(data.train))
    options = trainer.scheduled(filled(options, size))
    check_memory(memory_needs(options, size, trainer.run.device.type == "cpu"), trainer.run.device)
    objective_of = functools.partial(_table_objective, trainer, _features(data, trainer))
    options = tuned(data, options, Trials(trainer.run, objective_of))
    objective = objective_of(data, options)
    if trainer.earlier:
        earlier, tables = trainer.earlier.predictor, objective.module
        names = tables.row_names(earlier.facts.entities, earlier.facts.relations)
        copy_weights(tables, tables.row_names(data.entities, data.relations), earlier.module.tables, names)
    history = trainer.train(objective, trainer.plan(options))
    predictor = LinkPredictor(
        LinkModel(objective.module).eval(), options, LinkFacts.of(data, trainer.run.device)
    )

    def measured() -> tuple[LinkPredictor, dict[str, Any]]:
        return predictor, predictor.evaluate() if predictor.facts.held_out else {"split": "none"}

    return Trained(options, history, measured, learnt)


def _unseen(data: LinkData, trainer: LinkTrainer) -> tuple[LinkData, Tensor | None]:
    if trainer.earlier is None:
        return data, None
    facts = trainer.earlier.predictor.facts
    entities, relations = (facts.entities, data.entities), (facts.relations, data.relations)
    return unseen(
        data, facts.train.triples.numpy(), trainer.earlier.record.learnt, [entities, relations, entities]
    )


def _features(data: LinkData, trainer: LinkTrainer) -> Tensor | None:
    """The scaled features: those given, or else the earlier model's."""
    if data.features is not None:
        return unit_rows(torch.from_numpy(data.features))
    if trainer.earlier is None or (features := trainer.earlier.predictor.module.tables.features) is None:
        return None
    rows = trainer.earlier.predictor.facts.entities.positions_of(data.entities)
    return torch.from_numpy(np.where(rows[:, None] >= 0, features.cpu().numpy()[rows], np.float32(0)))


def _table_objective(
    trainer: LinkTrainer, features: Tensor | None, data: LinkData, options: LinkOptions
) -> LinkObjective:
    sizes, device = (len(data.entities), len(data.relations)), trainer.run.device
    module = trainer.built(lambda: TableModel(*sizes, features, options))
    sample = bounded(
        HeldOut.of(data.valid.rows), sizes[0] * (options.dim or 1), _VALIDATION_PRODUCTS, options.seed
    )
    valid = (torch.tensor(rows, device=device) for rows in (data.valid.rows, sample.rows))
    problem = LinkProblem(LinkGraph(torch.from_numpy(data.train), *sizes, device), *valid)
    return (BinaryObjective if options.loss == "binary" else SoftmaxObjective)(module, problem, options)
