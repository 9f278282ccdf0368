"""The KGNN-LS layer (Wang et al., KDD 2019)."""

from collections.abc import Callable

import torch
from torch import Tensor

from kgdgl.graph import GraphIndex
from kgdgl.nn.relation_scores import log_totals, message_sums, weighted_exp
from kgdgl.nn.user_conv import UserConv
from kgdgl.ops.levels import Level
from kgdgl.sampling.fields import Fields


class KGNNLSConv(UserConv):
    """σ(D^-½ A D^-½ H W), where A[i, j] is exp of the user's score for the edge's relation, plus I.

    On sampled trees D is still exact, and each sampled edge stands for deg / K. A block lacks most edges
    of its outer nodes, so their D takes each to score as those that it has do on average.

    >>> import dgl
    >>> graph = dgl.heterograph({("n", "genre", "n"): ([0, 1], [2, 2]), ("n", "sequel", "n"): ([0], [1])})
    >>> KGNNLSConv(8, 16)(graph, torch.randn(3, 8), torch.randn(2)).shape
    torch.Size([3, 16])
    """

    def __init__(
        self, in_dim: int, out_dim: int, activation: Callable[[Tensor], Tensor] | None = torch.relu
    ) -> None:
        super().__init__(in_dim, out_dim, 1, False, activation)

    def _on_graph(self, index: GraphIndex, features: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        degrees = log_totals(index, logits, weights, loop=True)
        if index.is_block:
            degrees = torch.cat([degrees, _outer_degrees(index, logits, weights)])
        entries = weighted_exp(weights, logits - (degrees[index.source] + degrees[index.target]) / 2)
        own = features[: index.num_targets] * (-degrees[: index.num_targets]).exp()[:, None]
        return own + message_sums(index, features, entries)

    def level(self, fields: Fields, hop: int, own_rows: Tensor, rows: Tensor) -> Level:
        relations, children = (
            part.reshape(rows.shape) for part in (fields.relations[hop], fields.nodes[hop + 1])
        )
        counts = fields.counts
        return Level(
            own_rows, rows, relations, fields.nodes[hop].flatten(), children, counts.offsets, counts.pairs
        )


def _outer_degrees(index: GraphIndex, logits: Tensor, weights: Tensor) -> Tensor:
    """log D of a block's sources that are not targets: their degree times their edges' mean, plus 1."""
    if index.weights is not None:
        weights = weights / torch.where(index.weights > 0, index.weights, 1)
    seen = weights.new_zeros(index.num_sources).index_add_(0, index.source, torch.ones_like(weights))
    shares = weights * (index.degrees / seen).index_select(0, index.source)
    sizes = index.num_sources, index.num_sources, index.num_relations
    turned = GraphIndex(index.target, index.relation, index.source, *sizes)
    return log_totals(turned, logits, shares, loop=True)[index.num_targets :]
