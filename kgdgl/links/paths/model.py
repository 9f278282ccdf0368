"""The path model's weights."""

import torch
from torch import Tensor, nn

from kgdgl.links.paths.defaults import FRONTIER
from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.queries import Queries
from kgdgl.nn.path_layers import PathLayers
from kgdgl.ops.adjacency import PathQueries
from kgdgl.ops.path_counts import hiding
from kgdgl.ops.path_reference import LAYER_ROWS, WIDTH, PathLimits, PathWeights


class PathModel(PathLayers):
    """The layers, and a head that reads a candidate's state and its edges' counts by relation.

    No weight belongs to an entity, so the model serves any graph with the same relations. Its scores are
    approximate log-probabilities among a query's unknown answers.
    """

    #: The weights that have a row for each of the 2R relations.
    relation_weights = "asked", "basis", "kinds", "subject_kinds"

    #: What training hid with a fact: its mirror, by the relation asked, and how often its whole pair.
    mirrors: Tensor
    pair_share: Tensor

    def __init__(self, num_relations: int, layers: int, frontier: int = FRONTIER) -> None:
        super().__init__(num_relations, layers, head=True)
        self.limits = PathLimits(budget=frontier, fan_in=frontier // 4)
        self.kinds = nn.Parameter(0.05 * torch.randn(2 * num_relations, 2 * WIDTH))
        self.subject_kinds = nn.Parameter(0.02 * torch.randn(2 * num_relations, 2 * WIDTH))
        self.register_buffer("mirrors", torch.full((2 * num_relations,), -1))
        self.register_buffer("pair_share", torch.zeros(()))

    def asking(
        self, graph: PathGraph, queries: Queries, hidden: Tensor, whole_pairs: Tensor | None = None
    ) -> tuple[PathQueries, PathWeights]:
        """What the kernels need for queries that do not see the facts of their `hidden` answers, or -1.

        By default, whole pairs are hidden if training mostly hid them.
        """
        whole_pairs = (self.pair_share > 0.5).expand(len(hidden)) if whole_pairs is None else whole_pairs
        mirrors = self.mirrors[queries.relations]
        asked, counts = hiding(graph.asked(queries), hidden, whole_pairs, 2 * self.num_relations, mirrors)
        return asked, self(asked.relations, counts)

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
