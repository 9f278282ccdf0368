"""The label-smoothness term of KGNN-LS (Wang et al., KDD 2019)."""

from typing import Any

import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.graph import Features, Graph, index_of, join_features, layer_graph, split_features
from kgdgl.nn.relation_scores import (
    check_scores,
    edge_scores,
    in_range,
    log_totals,
    message_sums,
    weighted_exp,
)
from kgdgl.nn.user_conv import Levels
from kgdgl.ops.labels import folded_labels, label_losses, mean_label
from kgdgl.ops.precision import summing_dtype
from kgdgl.sampling.fields import Fields

_MARGIN = 1e-3  # keeps the logarithm of a propagated 0 or 1 finite


class LabelSmoothness(nn.Module):
    """The cross-entropy between items' labels and those that reach them from the other items.

    Propagated labels minimise ½ Σ A[i, j] (l_i − l_j)² with the clamped ones held fixed, where A[i, j] is
    exp of the user's score for the edge's relation. A node that no label reaches gets ½. On a graph they
    come from `steps` rounds of D⁻¹A; on trees, exactly, from one pass up from the leaves.

    >>> import dgl
    >>> graph = dgl.heterograph({("n", "genre", "n"): ([0, 1, 2], [3, 3, 3])})
    >>> labels, items = torch.tensor([1.0, 1, 0, 0]), torch.tensor([True, True, True, False])
    >>> LabelSmoothness()(graph, torch.zeros(1), labels, items, held_out=torch.arange(4) == 0)
    tensor(0.6931)
    """

    def __init__(self, steps: int = 32) -> None:
        super().__init__()
        if steps < 2:
            raise InputError(f"Labels need at least 2 steps to pass from item to item, not {steps}.")
        self.steps = steps

    def forward(
        self,
        graph: Graph | Tensor | Fields,
        scores: Tensor,
        labels: Any,
        clamped: Any,
        held_out: Features | None = None,
        *,
        etypes: Tensor | None = None,
        edge_weight: Features | None = None,
    ) -> Tensor:
        """The mean loss of the nodes that the mask `held_out` frees, or of the roots of `Fields`."""
        if isinstance(graph, Fields):
            found, truth = self.propagate(graph, scores, labels, clamped), labels[0].flatten()
        elif held_out is None:
            raise InputError("On a graph, give held_out: a mask of the items whose labels are to be found.")
        else:
            graph = layer_graph(graph, labels, etypes, scores.numel())
            truth, fixed, freed = (join_features(graph, part) for part in (labels, clamped, held_out))
            found = self._on_graph(graph, scores, truth, fixed & ~freed, etypes, edge_weight)[freed]
            truth = truth[freed]
        return smoothness_losses(found, truth).mean()

    def propagate(
        self,
        graph: Graph | Tensor | Fields,
        scores: Tensor,
        labels: Any,
        clamped: Any,
        *,
        etypes: Tensor | None = None,
        edge_weight: Features | None = None,
    ) -> Any:
        """The labels after propagation.

        On a graph: scores [R]; labels, the mask `clamped` and the result are [N], or dicts by type.
        On `Fields`: scores [users, R]; labels and `clamped` are lists shaped like `fields.nodes`. Each root
        is free wherever it recurs in its tree, and the result is the roots' labels, [B].
        """
        if isinstance(graph, Fields):
            check_scores(graph, scores)
            dtype, below = summing_dtype(scores.dtype), zip(labels[1:], clamped[1:], strict=False)
            marks = [label.to(dtype).where(fixed, torch.nan) for label, fixed in below]
            return root_labels(graph, in_range(scores).exp(), marks).to(dtype)
        graph = layer_graph(graph, labels, etypes, scores.numel())
        given = join_features(graph, labels), join_features(graph, clamped)
        return split_features(graph, self._on_graph(graph, scores, *given, etypes, edge_weight), labels)

    def _on_graph(
        self,
        graph: Graph,
        scores: Tensor,
        labels: Tensor,
        clamped: Tensor,
        etypes: Tensor | None,
        edge_weight: Features | None,
    ) -> Tensor:
        if scores.dim() != 1 or labels.dim() != 1 or clamped.dim() != 1 or clamped.dtype != torch.bool:
            raise InputError("scores must be [R], labels [N], and clamped a boolean mask [N].")
        index = index_of(graph, etypes, len(scores), scores.device, compare=True)
        if index.is_block:
            raise InputError(
                "Labels pass over many edges, and a block has one hop of them. "
                "Give a whole graph, a subgraph, or trees from kgdgl.sampling.Fields.sample."
            )
        logits, weights = edge_scores(graph, index, scores, edge_weight)
        degrees = log_totals(index, logits, weights, loop=True)
        moves, stays = weighted_exp(weights, logits - degrees[index.target]), (-degrees).exp()[:, None]
        # The second column is the share of walks that have met a label so far. Dividing by it leaves the
        # fixed point as it is, and keeps a short propagation from pulling every label toward 0.
        state = start = torch.stack([labels * clamped, clamped], dim=1).to(moves.dtype)
        for _ in range(self.steps):
            state = torch.where(clamped[:, None], start, stays * state + message_sums(index, state, moves))
        return mean_label(*state.unbind(1))


def root_labels(fields: Fields, weights: Tensor, marks: Levels) -> Tensor:
    """The labels that reach the roots, [B], in one pass up from the leaves.

    weights: [users, R], exp of the scores. marks: for each level below the roots, the clamped labels, or NaN.
    """
    nodes, ties, labels = fields.nodes, None, None
    for hop in reversed(range(len(fields.relations))):
        level = nodes[hop], nodes[hop + 1], fields.relations[hop], marks[hop]
        ties, labels = folded_labels(weights, nodes[0], *level, fields.counts.degrees, ties, labels)
    return weights.new_zeros(len(nodes[0])) if labels is None else labels.flatten()


def smoothness_losses(found: Tensor, truth: Tensor) -> Tensor:
    """The cross-entropy of each propagated label."""
    return label_losses(found, truth.to(found.dtype), _MARGIN)
