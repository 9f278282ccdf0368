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
        found = _MARGIN + (1 - 2 * _MARGIN) * found
        return -torch.lerp((-found).log1p(), found.log(), truth.to(found.dtype)).mean()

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
            return _on_trees(graph, scores, labels, clamped)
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
        return _mean_label(*state.unbind(1))


def _on_trees(fields: Fields, scores: Tensor, labels: Levels, clamped: Levels) -> Tensor:
    """Folds each subtree into one label and the weight that ties it to its parent, as resistors fold."""
    check_scores(fields, scores)
    roots, weights = fields.nodes[0], in_range(scores).exp()
    total, label = None, scores.new_zeros(len(roots))
    for hop in range(len(fields.relations), 0, -1):
        nodes, relations = fields.nodes[hop], fields.relations[hop - 1].clamp(min=0).long()
        edges, present = weights.gather(1, relations.view(len(scores), -1)).view_as(nodes), nodes >= 0
        fixed = clamped[hop] & (nodes != roots) & present
        shares = fields.edge_shares(hop - 1).view(len(roots), -1)
        if total is None:  # most nodes are leaves, and nothing lies below them
            ties, label = torch.where(fixed, edges, 0), torch.zeros((), device=nodes.device)
        else:
            whole = edges * shares.repeat_interleave(fields.k, dim=1)
            ties = edges * torch.where(fixed, 1, present * total / torch.where(total > 0, whole + total, 1))
        label = torch.where(fixed, labels[hop].to(edges.dtype), label)
        total, pull = (part.unflatten(1, (-1, fields.k)).sum(2) * shares for part in (ties, ties * label))
        label = _mean_label(pull, total)
    return label.flatten().to(torch.promote_types(scores.dtype, torch.float32))


def _mean_label(pull: Tensor, total: Tensor) -> Tensor:
    reached = total > 1e-18  # below this, the gradient of the quotient overflows
    return torch.where(reached, pull / torch.where(reached, total, 1), 0.5)
