"""The path model's weights."""

import torch
from torch import Tensor, nn

from kgdgl.nn.path_layers import PathLayers
from kgdgl.ops.path_reference import LAYER_ROWS, WIDTH, PathLimits, PathWeights


class PathModel(PathLayers):
    """The layers, and a head that reads a candidate's state and its edges' counts by relation.

    No weight belongs to an entity, so the model serves any graph with the same relations. Its scores are
    approximate log-probabilities among a query's unknown answers.
    """

    #: The weights that have a row for each of the 2R relations.
    relation_weights = "asked", "basis", "kinds", "subject_kinds"
    limits = PathLimits(budget=2048, fan_in=1024)

    def __init__(self, num_relations: int, layers: int) -> None:
        super().__init__(num_relations, layers, head=True)
        self.kinds = nn.Parameter(0.05 * torch.randn(2 * num_relations, 2 * WIDTH))
        self.subject_kinds = nn.Parameter(0.02 * torch.randn(2 * num_relations, 2 * WIDTH))

    def forward(self, relations: Tensor, counts: Tensor) -> PathWeights:
        """The weights for some queries. counts: their subjects' edges by relation, [queries, 2R]."""
        own, basis, matrices, _ = self.weights(relations, sparse=True)
        # How a product rounds depends on its other rows. In float64, that does not reach a score.
        exact = self.kinds.dtype if torch.is_grad_enabled() else torch.float64
        subjects = (counts.to(exact).log1p() @ self.subject_kinds.to(exact)).to(own.dtype)
        head_bias = 1 + self.layers * len(LAYER_ROWS) + torch.arange(2, device=own.device)
        return PathWeights(
            own.index_add(1, head_bias, subjects.unflatten(1, (2, WIDTH))), basis, matrices, self.kinds
        )
