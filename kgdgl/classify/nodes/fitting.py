"""Training a node classifier: its defaults, its memory and its start."""

import logging
import math
from typing import Any

from kgdgl.classify.encoding import named_rows
from kgdgl.classify.nodes.data import NodeData
from kgdgl.classify.nodes.model import NodeModel
from kgdgl.classify.nodes.objective import NodeObjective
from kgdgl.classify.nodes.predictor import NodePredictor
from kgdgl.classify.nodes.record import NodeRecord
from kgdgl.classify.options import NodeClassifierOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.fitting.trainer import Trained, Trainer
from kgdgl.fitting.warm_start import copy_weights, unseen
from kgdgl.sampling.limits import check_field
from kgdgl.training.encoder_options import WHOLE_GRAPH
from kgdgl.training.memory import Need, check_memory

log = logging.getLogger("kgdgl")
_SMALL_GRAPH = 2**20  # entities + triples, up to which a step takes every neighbour of every label
_SAMPLED_FIELD = 256  # about how many entities a sampled label sees, over all layers


def train(
    data: NodeData, options: NodeClassifierOptions, trainer: Trainer[NodeClassifierOptions, NodePredictor]
) -> Trained[NodeClassifierOptions, NodePredictor]:
    learnt, earlier = None, trainer.earlier
    if earlier:
        old = earlier.predictor.record
        names = [(old.entities, data.kg.entities), (old.classes, data.classes)]
        data, learnt = unseen(data, old.train, earlier.record.learnt, names)
    record = NodeRecord.of(data, trainer.run.device)
    options = trainer.scheduled(_filled(options, record))
    check_memory(_needs(options, record), record.device)
    module = trainer.built(lambda: NodeModel(*record.sizes, options))
    if earlier:
        copy_weights(module, _named_rows(record), earlier.predictor.module, _named_rows(old))
    objective = NodeObjective(module, *record.inputs, data.train, data.valid.rows, options)
    trainer.train(objective, trainer.plan(options))

    def measured() -> tuple[NodePredictor, dict[str, Any]]:
        predictor = NodePredictor(module, record, options)
        return predictor, predictor.evaluate()

    return Trained(options, measured, learnt)


def _filled(options: NodeClassifierOptions, record: NodeRecord) -> NodeClassifierOptions:
    small, labels = len(record.entities) + len(record.triples) <= _SMALL_GRAPH, len(record.train)
    sampled = max(2, min(32, round(_SAMPLED_FIELD ** (1 / max(1, options.layers)))))
    options = options.filled(dim=32, lr=0.01, neighbors=WHOLE_GRAPH if small else sampled)
    # A step on whole neighbourhoods encodes those of all labels, so a smaller batch would save nothing.
    batch_size, steps = (labels, 100) if small or options.neighbors == WHOLE_GRAPH else (512, 400)
    options = options.filled(batch_size=batch_size)
    assert options.neighbors and options.batch_size
    if options.neighbors != WHOLE_GRAPH and options.layers:
        check_field(options.neighbors, options.layers)
        log.info("Training on sampled neighbourhoods of %d messages an entity.", options.neighbors)
    return options.filled(epochs=max(3, math.ceil(steps / math.ceil(labels / options.batch_size))))


def _needs(options: NodeClassifierOptions, record: NodeRecord) -> list[Need]:
    assert options.neighbors and options.batch_size and options.dim
    entities, row = len(record.entities), 4 * options.dim
    field = min(options.batch_size, len(record.train)) * options.neighbors**options.layers
    seen = entities if options.neighbors == WHOLE_GRAPH else min(entities, field)
    return [
        Need("the entity vectors", entities * (4 * row + 256), "a smaller --dim"),
        Need("the graph's index", 64 * len(record.triples), "fewer triples"),
        Need("a step", 8 * (1 + options.layers) * seen * row, "fewer --neighbors or a smaller --batch-size"),
        Need("the layers", 64 * options.layers * options.dim**2, "a smaller --dim"),
    ]


def _named_rows(record: NodeRecord) -> dict[str, Vocabulary]:
    return {"entities.weight": record.entities, **named_rows(record.relations, record.classes)}
