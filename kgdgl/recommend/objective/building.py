"""A new module with what it trains on."""

from typing import TYPE_CHECKING, Any

from kgdgl.fitting.trainer import Trainer
from kgdgl.fitting.warm_start import copy_weights
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.model.fixed_fields import new_module
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.objective.history_loss import HistoryObjective
from kgdgl.recommend.objective.paper_loss import PaperObjective
from kgdgl.recommend.objective.problem import RecommendationProblem, RecommenderObjective
from kgdgl.recommend.options import RecommenderOptions

if TYPE_CHECKING:
    from kgdgl.recommend.predictor.predictor import ItemPredictor

type RecommenderTrainer = Trainer[RecommenderOptions, ItemPredictor]


def new_objective(
    module: Recommender, problem: RecommendationProblem, options: RecommenderOptions
) -> RecommenderObjective:
    """What to train the module on."""
    kind: Any = HistoryObjective if isinstance(module, HistoryRecommender) else PaperObjective
    return kind(module, problem, options)


def first_objective(
    record: Record, problem: RecommendationProblem, options: RecommenderOptions, trainer: RecommenderTrainer
) -> RecommenderObjective:
    """For a module that is new, or starts from the earlier model."""
    module = trainer.built(lambda: new_module(record, problem.fields, options))
    if trainer.earlier:
        earlier = trainer.earlier.predictor
        copy_weights(module, _row_names(record), earlier.module, _row_names(earlier.record))
    return new_objective(module, problem, options)


def _row_names(record: Record) -> dict[str, Any]:
    relations = dict.fromkeys(("relations.weight", "relations.offset"), record.relations)
    return {"nodes.weight": record.nodes, "user_table.weight": record.users, **relations}
