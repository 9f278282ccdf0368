"""Cross-entropy of labelled graphs."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from kgdgl.classify.graphs.model import GraphModel
from kgdgl.classify.metrics import expected_accuracy
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.sampling.graph_batches import GraphSet
from kgdgl.training.adam import Adam
from kgdgl.training.objective import Objective
from kgdgl.training.optimizer import Optimizer

_CALIBRATION_GRAPHS = 4096


@dataclass(frozen=True)
class GraphSplit:
    """Graphs, all their labels, and the ids of three parts.

    In a fold of cross-validation, `curve` collects the test part's accuracy at each validation. That is
    the paper's kind of figure, and training never reads it.
    """

    graphs: GraphSet
    labels: Tensor
    train: Tensor
    valid: Tensor
    test: Tensor
    curve: list[float] | None = None


class GraphObjective(Objective):
    module: GraphModel
    validation_cost = 0.5  # the same in every fold, so that their curves line up

    def __init__(self, module: GraphModel, split: GraphSplit, options: GraphClassifierOptions) -> None:
        assert options.batch_size
        self.module, self.split, self.options, self.examples = module, split, options, len(split.train)
        self.decays = options.preset != "paper"
        # Padding would enter the statistics of the paper's batch norm.
        padded = not split.train.is_cpu and options.residual
        self.room = split.graphs.room_for(options.batch_size) if padded else None
        module.calibrate(split.graphs.batch(split.train[:: 1 + self.examples // _CALIBRATION_GRAPHS]))

    def optimizers(self) -> list[Optimizer]:
        assert self.options.lr
        return [Adam(self.module.parameters(), self.options.lr)]

    def loss(self, rows: Tensor, seed: int) -> Tensor:
        ids = self.split.train[rows]
        logits = self.module(self.split.graphs.batch(ids, self.room))
        return functional.cross_entropy(logits, self.split.labels[ids, None].expand(-1, logits.shape[2]))

    def validate(self) -> float | None:
        split = self.split
        if split.curve is not None:
            predicted = self.module.probabilities(split.graphs, split.test).argmax(1)
            split.curve.append(float((predicted == split.labels[split.test]).float().mean()))
        if not len(split.valid):
            return None
        return expected_accuracy(
            self.module.probabilities(split.graphs, split.valid), split.labels[split.valid]
        )
