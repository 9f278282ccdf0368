"""Fitting a recommender: its defaults, its need of memory, its training and its figures."""

import logging
from typing import Any

import torch
from torch import nn

from kgdgl.answers.calibration import Calibration
from kgdgl.data.splits import reported
from kgdgl.fitting.trainer import Trained, Trainer
from kgdgl.fitting.warm_start import copy_weights, unseen
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.metrics.measures import calibrated, measured
from kgdgl.recommend.model.fixed_fields import new_module
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.objective.history_examples import Splitter
from kgdgl.recommend.objective.history_loss import HistoryObjective
from kgdgl.recommend.objective.paper_loss import PaperObjective
from kgdgl.recommend.objective.problem import RecommendationProblem, RecommenderObjective
from kgdgl.recommend.options import KGNNLSOptions, RecommenderOptions
from kgdgl.recommend.predictor.predictor import ItemPredictor
from kgdgl.training.memory import Need, check_memory
from kgdgl.training.ranks import process_count
from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")

type _Trainer = Trainer[RecommenderOptions, ItemPredictor]
_TRIAL_SHARE = 0.4  # of a time budget


def train(
    data: RecommendationData, options: RecommenderOptions, trainer: _Trainer
) -> Trained[RecommenderOptions, ItemPredictor]:
    """What validation would settle comes, where there is none, from the earlier model or from a trial."""
    earlier, learnt, asked = trainer.earlier and trainer.earlier.predictor, None, options
    if trainer.earlier and earlier:
        names = [(earlier.record.users, data.users), (earlier.record.items, data.items)]
        data, learnt = unseen(data, earlier.record.likes.pairs(), trainer.earlier.record.learnt, names)
    record = Record.of(data, earlier.record if earlier else None)
    options = trainer.scheduled(_filled(options.filled(min_rating=data.summary.get("min_rating")), record))
    check_memory(_memory_needs(options, record), trainer.run.device)
    settled = _settled(earlier.module, earlier.calibration) if earlier else _tried(data.trial, asked, trainer)
    start = options.filled(**settled["tuned"]) if settled and not record.valid else options
    objective = _objective(record, start, trainer)
    history, module = trainer.train(objective, trainer.plan(options)), objective.module
    fields, exam, options = objective.problem.fields, objective.problem.exam, options.filled(**_tuned(module))

    def concluded() -> tuple[ItemPredictor, dict[str, Any]]:
        scorer, (split, held) = (
            ItemScorer.of(module, fields, record.likes),
            reported(record.valid, record.test),
        )
        calibration = calibrated(scorer, exam)
        if settled and not record.valid:
            calibration = Calibration(*settled["calibration"])
            if isinstance(module, HistoryRecommender):
                module.unused_offset.fill_(settled["unused_offset"])
        if isinstance(module, HistoryRecommender):
            log.info(
                "The model has --temperature %s --graph-prior %s.", options.temperature, options.graph_prior
            )
        metrics, rows = (
            measured(scorer, record, split, held, calibration, options) if held else ({"split": "none"}, [])
        )
        return ItemPredictor(module, record, fields, options, calibration, rows), metrics

    return Trained(options, history, concluded, learnt)


def new_objective(
    module: Recommender, problem: RecommendationProblem, options: RecommenderOptions
) -> RecommenderObjective:
    """What to train the module on."""
    kind: Any = HistoryObjective if isinstance(module, HistoryRecommender) else PaperObjective
    return kind(module, problem, options)


def _objective(record: Record, options: RecommenderOptions, trainer: _Trainer) -> RecommenderObjective:
    problem = RecommendationProblem.of(record, options, trainer.run.device)
    module = trainer.built(lambda: new_module(record, problem.fields, options))
    if trainer.earlier:
        earlier = trainer.earlier.predictor
        copy_weights(module, _row_names(record), earlier.module, _row_names(earlier.record))
    return new_objective(module, problem, options)


def _row_names(record: Record) -> dict[str, Any]:
    relations = dict.fromkeys(("relations.weight", "relations.offset"), record.relations)
    return {"nodes.weight": record.nodes, "user_table.weight": record.users, **relations}


def _tried(
    data: RecommendationData | None, options: RecommenderOptions, trainer: _Trainer
) -> dict[str, Any] | None:
    """What the run with the default split settles."""
    if data is None or not data.valid:
        return None
    log.info("A trial on the default split comes first, to tune the model and its probabilities.")
    record = Record.of(data)
    objective = _objective(record, options := _filled(options, record), trainer)

    @torch.no_grad()
    def settled(_: nn.Module) -> dict[str, Any]:
        scorer = ItemScorer.of(objective.module, objective.problem.fields, record.likes)
        return _settled(objective.module, calibrated(scorer, objective.problem.exam))

    trials = Trials(trainer.run, lambda *_: objective)
    return dict(trials.measure(record, options, settled, share=_TRIAL_SHARE))


def _settled(module: Recommender, calibration: Calibration) -> dict[str, Any]:
    offset = float(getattr(module, "unused_offset", 0))
    return {"tuned": _tuned(module), "calibration": list(calibration), "unused_offset": offset}


def _tuned(module: Recommender) -> dict[str, float]:
    values = module.tuned.exp() if isinstance(module, HistoryRecommender) else ()
    return {
        name: float(f"{value:.4g}")
        for name, value in zip(("temperature", "graph_prior"), values, strict=False)
    }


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
