"""Cross-entropy of labelled entities, on their whole neighbourhoods or on sampled ones."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.classify.metrics import validation_figures
from kgdgl.classify.nodes.model import NodeModel, sharing
from kgdgl.classify.options import NodeClassifierOptions
from kgdgl.graph.index import GraphIndex
from kgdgl.sampling.blocks import Block, sample_blocks
from kgdgl.sampling.padding import real_sum
from kgdgl.training.adagrad_optimizer import RowAdagrad
from kgdgl.training.adam_optimizer import Adam
from kgdgl.training.encoder_options import WHOLE_GRAPH
from kgdgl.training.objective import Objective
from kgdgl.training.optimizer import Optimizer

_TABLE_RATE = 5  # Adagrad's rate on the table, over Adam's on the layers
_VALIDATION_BATCH = 1024


class NodeObjective(Objective):
    """train, valid: [n, 2], as entity and class. Only the labels' neighbourhoods are ever encoded."""

    module: NodeModel

    def __init__(
        self,
        module: NodeModel,
        index: GraphIndex,
        features: Tensor | None,
        train: np.ndarray,
        valid: np.ndarray,
        options: NodeClassifierOptions,
    ) -> None:
        self.module, self.index, self.features, self.options = module, index, features, options
        self.train, self.valid = (torch.tensor(rows, device=index.device).long() for rows in (train, valid))
        self.examples, self.decays = len(train), options.preset != "paper"
        self.validation_cost = 0.5 if options.neighbors == WHOLE_GRAPH else len(valid) / len(train) / 3
        if options.sharing:
            module.sharing.copy_(sharing(index, self.train[:, 0], options.layers, options.seed))
        if module.features is not None and features is not None:
            module.features.calibrate(features)
        self.whole = self._field(self.train[:, 0], 0) if options.neighbors == WHOLE_GRAPH else None

    def optimizers(self) -> list[Optimizer]:
        table, lr = self.module.entities.weight, self.options.lr
        assert lr
        others = (parameter for parameter in self.module.parameters() if parameter is not table)
        return [RowAdagrad([table], _TABLE_RATE * lr), Adam(others, lr)]

    def loss(self, rows: Tensor, seed: int) -> Tensor:
        entities, labels = self.train[rows].unbind(1)
        blocks, ids = self.whole or self._field(entities, seed)
        logits, own = self.module(blocks, ids, self.features)
        squares = real_sum(own.square().sum(1), blocks[0].real if blocks else None)
        penalty = self.options.regularization / self.examples * squares
        return functional.cross_entropy(logits[rows] if self.whole else logits, labels) + penalty

    def validate(self) -> dict[str, float]:
        if not len(self.valid):
            return {}
        entities, labels = self.valid.unbind(1)
        parts = entities.split(len(entities) if self.whole else _VALIDATION_BATCH)
        logits = [self.module.evaluate(*self._field(part, 0), self.features) for part in parts]
        return validation_figures(torch.cat(logits).softmax(1), labels)

    def _field(self, entities: Tensor, seed: int) -> tuple[list[Block], Tensor]:
        if not self.options.layers:
            return [], entities
        fanouts = [self.options.neighbors or WHOLE_GRAPH] * self.options.layers
        ids, blocks = sample_blocks(self.index, entities, fanouts, seed)
        return blocks, ids
