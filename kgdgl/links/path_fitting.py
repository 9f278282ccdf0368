"""Training the path model, on a schedule of its own."""

import dataclasses
import logging
import time

import torch

from kgdgl.data.splits import reported
from kgdgl.fitting.trainer import Trainer
from kgdgl.fitting.warm_start import copy_weights
from kgdgl.links.defaults import GraphSize, filled, unhurried
from kgdgl.links.graph import LinkGraph
from kgdgl.links.lesson import Lesson, focus_of
from kgdgl.links.metrics import tested, tested_beside
from kgdgl.links.model.link_model import path_scorer
from kgdgl.links.options import LinkOptions
from kgdgl.links.paths.defaults import PathSettings
from kgdgl.links.paths.model import PathModel
from kgdgl.links.paths.objective import PathObjective
from kgdgl.links.paths.pairs import pair_share
from kgdgl.links.predictor import LinkPredictor
from kgdgl.links.queries import both_directions
from kgdgl.links.validation import gate_facts

log = logging.getLogger("kgdgl")

_TIMED_FACTS, _CLOSING_MARGIN = 8, 1.6  # the tables, the gate and the baselines take their time too


def trained_paths(
    lesson: Lesson,
    facts: LinkGraph,
    options: LinkOptions,
    size: GraphSize,
    trainer: Trainer[LinkOptions, LinkPredictor],
) -> PathModel:
    """Its passes scale with the tables' epochs, and its rate falls with theirs. facts: those learnt."""
    assert options.paths and options.frontier and options.epochs and options.lr
    settings, plan, shape = size.for_paths, trainer.plan(options), (options.paths, options.frontier)
    usual = filled(dataclasses.replace(options, epochs=None, lr=None), size)
    assert usual.epochs and usual.lr
    module = trainer.built(lambda: PathModel(size.relations, *shape))
    if not _started_from_earlier(module, lesson, trainer):
        options = unhurried(options, trainer.given, size)
    assert options.epochs and options.lr
    lr = settings.lr * min(1.0, options.lr / usual.lr)
    objective = _objective(module, lesson, facts, options, settings._replace(lr=lr))
    thinning = len(objective.graph.triples) / len(objective.train)
    passes = plan.epochs and settings.passes * options.epochs / usual.epochs * thinning
    deadline = plan.deadline and plan.deadline - trainer.run.ranks.led(
        lambda: _closing_seconds(module, lesson, facts, options)
    )
    log.info("Training paths of up to %d edges.", options.paths)
    own = {"batch_size": settings.batch_size, "epochs": passes, "deadline": deadline}
    trainer.train(objective, dataclasses.replace(plan, **own, stage="paths", title="Paths"))  # type: ignore[arg-type]
    return module


def _started_from_earlier(
    module: PathModel, lesson: Lesson, trainer: Trainer[LinkOptions, LinkPredictor]
) -> bool:
    state = trainer.earlier.predictor.state if trainer.earlier else None
    if state is None or state.module.paths is None or state.module.paths.layers != module.layers:
        return False
    new, old = (
        dict.fromkeys(module.relation_weights, part.relations) for part in (lesson.learnt, state.facts)
    )
    copy_weights(module, new, state.module.paths, old)
    return True


def _objective(
    module: PathModel, lesson: Lesson, facts: LinkGraph, options: LinkOptions, settings: PathSettings
) -> PathObjective:
    data, device = lesson.learnt, facts.device
    graph, valid = facts.paths, torch.tensor(data.valid.rows, device=device)
    targets = torch.tensor(data.relations.require(options.target_relation, "relation"), device=device)
    mirrors = None if lesson.mirrors is None else torch.tensor(lesson.mirrors, device=device)
    share = pair_share(graph, valid) if mirrors is None else 0.0
    focus = focus_of(data, options, device)
    return PathObjective(
        module,
        graph,
        graph.triples if focus is None else graph.triples[focus],
        valid,
        pair_share=share,
        mirrors=mirrors,
        targets=targets if len(targets) else None,
        target_share=settings.target_share,
        lr=settings.lr,
    )


def _closing_seconds(module: PathModel, lesson: Lesson, learnt: LinkGraph, options: LinkOptions) -> float:
    """What fitting the gate and the test will take, from the time of a few queries."""
    graph, data = learnt.paths, lesson.checked
    queries, _ = both_directions(
        graph.triples[:: 1 + len(graph.triples) // _TIMED_FACTS], graph.num_relations
    )
    everyone = torch.arange(graph.num_entities, dtype=torch.int32, device=graph.triples.device)
    scorer, seconds = path_scorer(module, learnt), []
    for _ in range(2):
        began = time.monotonic()
        float(scorer.scores(queries, everyone)[0, 0])
        seconds.append(time.monotonic() - began)
    held_out = reported(lesson.learnt.valid, data.test)[1]
    facts = len(tested(held_out, lesson.learnt.withheld, graph.num_entities, options)) + gate_facts(data)
    facts += len(tested_beside(lesson.learnt.valid, graph.num_entities, options)) * bool(data.test)
    return _CLOSING_MARGIN * min(seconds) * 2 * facts / len(queries.subjects)
