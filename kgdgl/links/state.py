"""A trained model on its graph, by id: what a predictor translates names for."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.errors import InputError
from kgdgl.links.baselines import RelationFrequency
from kgdgl.links.facts import LinkFacts
from kgdgl.links.metrics import Exam
from kgdgl.links.model.link_model import LinkModel, Taught
from kgdgl.links.model.table_scorer import Encoded
from kgdgl.links.path_count import PathCount
from kgdgl.links.scorer import LoopPenalty


@dataclass(frozen=True, eq=False)
class LinkState:
    """calibration: None without validation data. stored: `encoded`, where a saved model holds it."""

    module: LinkModel
    facts: LinkFacts
    taught: Taught
    calibration: Calibration | None
    path_count_side: str
    stored: Encoded | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy builds its own scorers, whose caches cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def on(self, facts: LinkFacts) -> Self:
        """The same weights, on other facts."""
        state = dataclasses.replace(self, facts=facts, stored=None)
        if self.module.paths is None and state.rows is not None and (new := state.rows < 0).any():
            name = facts.entities.names_of(int(new.nonzero()[0])).item()
            raise InputError(
                f"Training never saw {name!r}, and this model has no paths to reach it by. "
                "Train one with --paths 3 or more."
            )
        return state

    @cached_property
    def rows(self) -> Tensor | None:
        return self.taught.rows_of(self.facts.entities)

    @cached_property
    def encoded(self) -> Encoded:
        """The tables' vectors, by row."""
        return self.stored or self.module.encoded(self.facts.graph, self.rows)

    @cached_property
    def scorer(self) -> LoopPenalty:
        return self.module.scorer(self.facts.graph, self.encoded, self.taught.graph, self.rows)

    @cached_property
    def exam(self) -> Exam:
        """Metrics are measured without the facts that were held out."""
        graph = self.facts.train
        if len(self.facts.withheld):
            scorer = self.module.scorer(
                graph, self.module.encoded(graph, self.rows), self.taught.graph, self.rows
            )
        else:
            scorer = self.scorer
        return Exam(
            graph,
            scorer,
            {"baseline": RelationFrequency(graph), "path_count": PathCount(graph, self.path_count_side)},
        )

    def drop_exam(self) -> None:
        """Free its vectors and indexes, where answers rest on another graph and need as many again."""
        if vars(self).pop("exam", None) and len(self.facts.withheld):
            self.facts.train.drop_indexes()

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self.calibration is None:
            return np.full_like(scores, np.nan)
        return self.calibration.probabilities(torch.from_numpy(scores).double()).float().numpy()
