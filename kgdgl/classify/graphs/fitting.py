"""Training a graph classifier: its defaults, its memory, its start and its figures."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from kgdgl.answers.held_out import beside_test
from kgdgl.classify.classes import SAMPLE_ANSWERS, answers, majority_of
from kgdgl.classify.encoding import named_rows
from kgdgl.classify.graphs.cross_validation import cross_validated, folds_of
from kgdgl.classify.graphs.data import GraphData, GraphSchema
from kgdgl.classify.graphs.model import GraphModel, graph_set
from kgdgl.classify.graphs.objective import GraphObjective, GraphSplit
from kgdgl.classify.graphs.predictor import GraphPredictor
from kgdgl.classify.metrics import Tally, without_repeats
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.fitting.trainer import Trained, Trainer
from kgdgl.fitting.warm_start import copy_weights
from kgdgl.training.memory import Need, check_memory
from kgdgl.training.trials import Trials

_NODES_PER_STEP = 10_000
_FEW_NODES = 50_000
# With little data, several narrow networks do better than one wide one.
_FEW_GRAPHS, _MANY_GRAPHS = {"dim": 16, "members": 4, "lr": 0.02}, {"dim": 64, "members": 1, "lr": 0.005}

type Figures = tuple[Tally, dict[str, Any]]


def train(
    data: GraphData, options: GraphClassifierOptions, trainer: Trainer[GraphClassifierOptions, GraphPredictor]
) -> Trained[GraphClassifierOptions, GraphPredictor]:
    def objective_of(split: GraphSplit, options: GraphClassifierOptions) -> GraphObjective:
        module = trainer.built(lambda: GraphModel(*data.schema.sizes, options))
        if earlier and split.curve is None:  # the earlier model has seen the folds' graphs
            _start_from(earlier, module, data.schema)
        return GraphObjective(module, graphs, split, options)

    labels, graphs = data.required_labels(), graph_set(data, trainer.run.device)
    if len(data.schema.classes) < 2:
        raise InputError("All the graphs have one class. Give two or more.")
    earlier = trainer.earlier.predictor if trainer.earlier else None
    no_test = np.zeros(len(labels), bool) if options.folds else None
    split = GraphSplit.of(
        labels, options, no_test, np.isin(data.digests, earlier.taught) if earlier else None
    )
    options = _filled(options, data, len(split.train))
    check_memory(_needs(options, data), trainer.run.device)
    folds = (
        cross_validated(data, graphs, options, Trials(trainer.run, objective_of)) if options.folds else None
    )
    objective = objective_of(split, options := trainer.scheduled(options))
    trainer.train(objective, trainer.plan(options))
    return Trained(options, lambda: _measured(objective, data, folds))


def _filled(options: GraphClassifierOptions, data: GraphData, examples: int) -> GraphClassifierOptions:
    nodes, graphs = len(data.features), len(data.names)
    options = options.filled(**(_FEW_GRAPHS if nodes <= _FEW_NODES else _MANY_GRAPHS))
    options = options.filled(batch_size=min(graphs, max(32, _NODES_PER_STEP * graphs // nodes)))
    assert options.batch_size
    return options.filled(epochs=max(20, math.ceil(150 / math.ceil(examples / options.batch_size))))


def _needs(options: GraphClassifierOptions, data: GraphData) -> list[Need]:
    assert options.batch_size and options.members and options.dim
    nodes = np.sort(np.diff(data.node_offsets))[-options.batch_size :].sum()
    depth = options.members * (1 + options.layers)
    return [
        Need("a step", 32 * depth * options.dim * float(nodes), "a smaller --batch-size or --dim"),
        Need("the layers", 64 * depth * options.dim**2, "a smaller --dim"),
    ]


@torch.no_grad()
def _start_from(earlier: GraphPredictor, module: GraphModel, schema: GraphSchema) -> None:
    """The input has a column for each node label, matched by name, and then one for each attribute."""

    def rows(schema: GraphSchema) -> dict[str, Vocabulary]:
        names = named_rows(schema.relations, schema.classes).items()
        return {f"members.{i}.{name}": each for i in range(len(module.members)) for name, each in names}

    old = earlier.schema
    attributes = len(old.node_labels) + np.arange(schema.attributes)
    attributes = np.where(schema.attributes == old.attributes, attributes, -1)
    origins = torch.tensor(np.concatenate([old.node_labels.positions_of(schema.node_labels), attributes]))
    inputs = {
        name: weight.clone() for name, weight in module.named_parameters() if "input.linear.weight" in name
    }
    copy_weights(module, rows(schema), earlier.module, rows(old))
    for name, source in earlier.module.named_parameters():
        if name in inputs:
            inputs[name][:, origins >= 0] = source[:, origins[origins >= 0]].to(inputs[name].device)
            module.get_parameter(name).copy_(inputs[name])


def _measured(
    objective: GraphObjective, data: GraphData, folds: Figures | None
) -> tuple[GraphPredictor, dict[str, Any]]:
    module, split, classes = objective.module, objective.split, data.schema.classes
    name, held = ("test", split.test) if len(split.test) else ("validation", split.valid)
    shown = (held if len(held) else split.train)[:SAMPLE_ANSWERS]
    samples = answers("graph", data.names, shown, classes, module.classify(objective.graphs, shown))
    majority, trained = majority_of(split.labels[split.train]), np.unique(data.digests[split.train])

    def figures(name: str, ids: np.ndarray) -> Figures:
        predicted = module.classify(objective.graphs, ids)[1].cpu().numpy() if len(ids) else ids
        tally = Tally.of(split.labels[ids], predicted, majority, len(classes))
        repeats = without_repeats(split.labels[ids] == predicted, np.isin(data.digests[ids], trained))
        return tally, tally.metrics(name) | repeats

    (tally, metrics), valid = folds or figures(name, held), figures("validation", split.valid)[1]
    if len(split.valid) and len(split.test):
        metrics |= beside_test(valid)
    # A graph with a twin among the held-out ones may be held out again.
    taught = np.setdiff1d(trained, np.delete(data.digests, split.train))
    parts = _parts(data, split, objective.options)
    return GraphPredictor(
        module, data.schema, majority, trained, taught, tally, samples, valid, parts
    ), metrics


def _parts(data: GraphData, split: GraphSplit, options: GraphClassifierOptions) -> pa.Table:
    parts = np.full(len(split.labels), "train")
    parts[split.valid], parts[split.test] = "valid", "test"
    columns = {
        "graph": data.names.names,
        "label": data.schema.classes.names.take(split.labels),
        "part": parts,
    }
    if options.folds:
        columns["fold"] = folds_of(split.labels, options.folds, options.split_seed) + 1
    return pa.table(columns)
