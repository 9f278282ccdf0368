"""What the KGCN and KGNN-LS layers share: a user's scores for the relations weigh the edges."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.graph import Features, Graph, GraphIndex, index_of, join_features, layer_graph, split_features
from kgdgl.graph.features import parts_of
from kgdgl.nn.relation_scores import check_scores, edge_scores
from kgdgl.ops.activation import activated
from kgdgl.ops.shared_layer import Mixing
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

    def joined(self, fields: Fields, roots: Tensor, nodes: Tensor | Levels, scores: Tensor) -> Tensor:
        """What `linear` would take at the roots. If `nodes` is a table, `roots` are their rows of it."""
        step = (roots, nodes, fields.rows[1]) if isinstance(nodes, Tensor) else level_inputs(fields, nodes)[0]
        return self._on_level(fields, 0, *step, scores)

    @abstractmethod
    def _on_graph(self, index: GraphIndex, features: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        """The input of `linear` for each target. logits, weights: [messages]."""

    @abstractmethod
    def _on_level(
        self, fields: Fields, hop: int, own: Tensor, table: Tensor, rows: Tensor, scores: Tensor
    ) -> Tensor:
        """The same for a level. own: its features; rows: [nodes, K], its children's rows in `table`."""

    @abstractmethod
    def mixing(self, fields: Fields, hop: int, rows: Tensor, sources: int, weights: Tensor) -> Mixing:
        """The same as factors, for a level that all users share. Its children are `rows` of `sources`."""

    def halves(self, own: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
        """What counts of a level's own products with `linear`'s matrices, and of its children's."""
        return own, table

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
        steps = level_inputs(fields, nodes)
        if not steps:
            raise InputError("The trees are not deep enough for this layer. Sample a hop for each layer.")
        return [
            self._update(self._on_level(fields, hop, *step, scores)).unflatten(0, fields.nodes[hop].shape)
            for hop, step in enumerate(steps)
        ]

    def _update(self, joined: Tensor) -> Tensor:
        return activated(self.linear(joined.to(self.linear.weight.dtype)), self.activation)

    def _check(self, features: Tensor, rows: int) -> None:
        if features.shape != (rows, self.in_dim):
            raise InputError(f"nodes must have the shape {[rows, self.in_dim]}, not {list(features.shape)}.")


def level_inputs(fields: Fields, nodes: Tensor | Levels) -> list[tuple[Tensor, Tensor, Tensor]]:
    """For each level that has children: its own features, the children's table, and their rows there."""
    if isinstance(nodes, Tensor):
        return [
            (nodes.index_select(0, above.flatten().clamp(min=0)), nodes, below.reshape(-1, fields.k))
            for above, below in zip(fields.rows, fields.rows[1:], strict=False)
        ]
    return [
        (own.flatten(0, -2), table.flatten(0, -2), _numbered(level).view(-1, fields.k))
        for own, table, level in zip(nodes, nodes[1:], fields.nodes[1:], strict=False)
    ]


def _numbered(level: Tensor) -> Tensor:
    slots = torch.arange(level.numel(), dtype=torch.int32, device=level.device)
    return slots.masked_fill_(level.flatten() < 0, -1)
