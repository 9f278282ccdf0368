"""What the KGCN and KGNN-LS layers share: a user's scores for the relations weigh the edges."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.graph import Features, Graph, GraphIndex, index_of, join_features, layer_graph, split_features
from kgdgl.graph.features import parts_of
from kgdgl.nn.relation_scores import check_scores, edge_scores, level_sums
from kgdgl.ops.activation import activated
from kgdgl.ops.levels import Level
from kgdgl.sampling.fields import Fields

#: One tensor for each level of some trees, from the roots down.
type Levels = list[Tensor]


class UserConv(nn.Module, ABC):
    """activation(linear(a node joined with its neighbours)), on a whole graph or on sampled trees."""

    def __init__(
        self, in_dim: int, out_dim: int, parts: int, bias: bool, activation: Callable[[Tensor], Tensor] | None
    ) -> None:
        super().__init__()
        if min(in_dim, out_dim) < 1:
            raise InputError(f"in_dim and out_dim must be at least 1, not {in_dim} and {out_dim}.")
        self.in_dim, self.activation = in_dim, activation
        self.linear = nn.Linear(parts * in_dim, out_dim, bias)

    def forward(
        self,
        graph: Graph | Tensor | Fields,
        nodes: Features | tuple[Features, Features] | Levels,
        scores: Tensor,
        *,
        etypes: Tensor | None = None,
        edge_weight: Features | None = None,
    ) -> Any:
        """On a DGL graph or an `edge_index`, taken as undirected, or a block: one user's view of each node.

        nodes: [N, in_dim], or a dict by type, as the result is; scores: [R], the user's u · r. An edge of
        weight w counts as w edges.

        On `Fields`, each user's view of their own trees, which follow each other in equal numbers.
        nodes: a table [N, in_dim], a dict by type or the last layer's result; scores: [users, R]. Returns a
        list of [B, K^h, out_dim], one level shorter than its input.
        """
        if isinstance(graph, Fields):
            if etypes is not None or edge_weight is not None:
                raise InputError("etypes and edge_weight belong to a graph, not to sampled fields.")
            return self._on_fields(graph, nodes, scores)
        if isinstance(nodes, list) or scores.dim() != 1:
            raise InputError(
                "On a graph, give one tensor of nodes or a dict by type, and scores of shape [R]."
            )
        graph = layer_graph(graph, nodes, etypes, len(scores))
        features = join_features(graph, nodes)
        index = index_of(graph, etypes, len(scores), features.device, compare=True)
        self._check(features, index.num_sources)
        joined = self._on_graph(index, features, *edge_scores(graph, index, scores, edge_weight))
        return split_features(graph, self._update(joined), nodes)

    def joined(
        self, fields: Fields, nodes: Tensor | Levels, scores: Tensor, weights: Tensor | None = None
    ) -> Tensor:
        """What `linear` would take at the roots. weights: as for `level_sums`."""
        table, steps = level_inputs(fields, nodes)
        return self._on_level(fields, 0, table, *steps[0], scores, weights)

    @abstractmethod
    def level(self, fields: Fields, hop: int, own_rows: Tensor, rows: Tensor) -> Level:
        """What the layer sums, for nodes that have `own_rows` of a table and children that have `rows`."""

    def shared_level(self, fields: Fields, hop: int, own_rows: Tensor, rows: Tensor) -> Level:
        """The same after `linear`, on a table with a row for each source and each of its matrices."""
        if self.linear.in_features == self.in_dim:
            return self.level(fields, hop, own_rows, rows)
        return self.level(fields, hop, own_rows, 2 * rows + 1)._replace(own_rows=2 * own_rows)

    @abstractmethod
    def _on_graph(self, index: GraphIndex, features: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        """The input of `linear` for each target. logits, weights: [messages]."""

    def _on_level(
        self,
        fields: Fields,
        hop: int,
        table: Tensor,
        own_rows: Tensor,
        rows: Tensor,
        scores: Tensor,
        weights: Tensor | None = None,
    ) -> Tensor:
        """The same for a level."""
        sums = level_sums(self.level(fields, hop, own_rows, rows), table, scores, weights)
        if self.linear.in_features == self.in_dim:
            return sums
        return torch.cat([table.index_select(0, own_rows.clamp(min=0)), sums], dim=1)

    def _on_fields(self, fields: Fields, nodes: Any, scores: Tensor) -> Levels:
        check_scores(fields, scores)
        if isinstance(nodes, Mapping) and fields.types:
            nodes = torch.cat(list(parts_of(fields.types, nodes, "node features").values()))
        if isinstance(nodes, Tensor):
            self._check(nodes, fields.num_rows)
        else:
            expected = [(*level.shape, self.in_dim) for level in fields.nodes[: len(nodes)]]
            if [level.shape for level in nodes] != expected:
                raise InputError(f"The levels of these trees must have the shapes {expected}.")
        table, steps = level_inputs(fields, nodes)
        if not steps:
            raise InputError("The trees are not deep enough for this layer. Sample a hop for each layer.")
        return [
            self._update(self._on_level(fields, hop, table, *step, scores)).unflatten(
                0, fields.nodes[hop].shape
            )
            for hop, step in enumerate(steps)
        ]

    def _update(self, joined: Tensor) -> Tensor:
        return activated(self.linear(joined.to(self.linear.weight.dtype)), self.activation)

    def _check(self, features: Tensor, rows: int) -> None:
        if features.shape != (rows, self.in_dim):
            raise InputError(f"nodes must have the shape {[rows, self.in_dim]}, not {list(features.shape)}.")


def level_inputs(fields: Fields, nodes: Tensor | Levels) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
    """One table of features, and for each level that has children, its own rows there and theirs."""
    if isinstance(nodes, Tensor):
        table, rows = nodes, fields.rows
    else:
        table, levels = torch.cat([level.flatten(0, -2) for level in nodes]), fields.nodes[: len(nodes)]
        numbers = torch.arange(len(table), dtype=torch.int32, device=table.device)
        parts = numbers.split([level.numel() for level in levels])
        rows = [part.masked_fill(level.flatten() < 0, -1) for part, level in zip(parts, levels, strict=True)]
    return table, [(above.flatten(), below.reshape(-1, fields.k)) for above, below in pairwise(rows)]
