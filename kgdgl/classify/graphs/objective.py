"""Cross-entropy of labelled graphs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.classify.graphs.model import GraphModel
from kgdgl.classify.metrics import validation_figures
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.data.splits import TEST, TRAIN, VALID, Holdout
from kgdgl.sampling.graph_batches import GraphSet
from kgdgl.sampling.padding import pads
from kgdgl.training.adam_optimizer import Adam
from kgdgl.training.objective import Objective
from kgdgl.training.optimizer import Optimizer

_CALIBRATION_GRAPHS = 4096
_MAX_HELD_OUT = 5000


@dataclass(frozen=True)
class GraphSplit:
    """All the graphs' labels, and the ids of three parts.

    In a fold of cross-validation, `curve` collects the test part's accuracy at each validation. That is
    the paper's kind of figure, and training never reads it.
    """

    labels: np.ndarray
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    curve: list[float] | None = None

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        options: GraphClassifierOptions,
        test: np.ndarray | None,
        taught: np.ndarray | None = None,
    ) -> Self:
        """With the classes in proportion. Given the mask `test`, only validation is carved out.

        The graphs `taught` train, whatever their lot.
        """
        parts = np.full(len(labels), TEST, np.int8)
        rest = np.ones(len(labels), bool) if test is None else ~test
        holdout = Holdout.beside(None, test, options.holdout, options.split_seed, _MAX_HELD_OUT)
        parts[rest] = holdout.by_class(labels[rest])
        if taught is not None:
            parts[taught] = TRAIN
        train, valid, held = (np.flatnonzero(parts == part) for part in (TRAIN, VALID, TEST))
        return cls(labels, train, valid, held)


class GraphObjective(Objective):
    module: GraphModel
    validation_cost = 0.5  # the same in every fold, so that their curves line up

    def __init__(
        self, module: GraphModel, graphs: GraphSet, split: GraphSplit, options: GraphClassifierOptions
    ) -> None:
        assert options.batch_size
        self.module, self.graphs, self.split, self.options = module, graphs, split, options
        device = graphs.features.device
        self.train, self.labels = (
            torch.tensor(ids, device=device).long() for ids in (split.train, split.labels)
        )
        self.examples, self.decays = len(split.train), options.preset != "paper"
        self.room = graphs.room_for(options.batch_size) if pads(self.train) else None
        module.calibrate(graphs.batch(self.train[:: 1 + self.examples // _CALIBRATION_GRAPHS]))

    def optimizers(self) -> list[Optimizer]:
        assert self.options.lr
        return [Adam(self.module.parameters(), self.options.lr)]

    def loss(self, rows: Tensor, seed: int) -> Tensor:
        ids = self.train[rows]
        logits = self.module(self.graphs.batch(ids, self.room))
        return functional.cross_entropy(logits, self.labels[ids, None].expand(-1, logits.shape[2]))

    def validate(self) -> dict[str, float]:
        split = self.split
        if split.curve is not None:
            predicted = self.module.classify(self.graphs, split.test)[1].cpu().numpy()
            split.curve.append(float(np.mean(predicted == split.labels[split.test])))
        if not len(split.valid):
            return {}
        return validation_figures(
            self.module.probabilities(self.graphs, split.valid), self.labels[split.valid]
        )
