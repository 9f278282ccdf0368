"""The KGCN layer (Wang et al., WWW 2019)."""

from collections.abc import Callable

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph import GraphIndex
from kgdgl.nn.relation_scores import log_totals, message_sums, weighted_exp
from kgdgl.nn.user_conv import UserConv
from kgdgl.ops.levels import Level
from kgdgl.sampling.fields import Fields

AGGREGATORS = ("sum", "concat", "neighbor")


class KGCNConv(UserConv):
    """σ(W (e + n) + b) for "sum", σ(W [e ; n] + b) for "concat" and σ(W n + b) for "neighbor".

    n = Σ_k π_k e_k over the neighbours of e, where π is the softmax of the user's scores for their relations.

    >>> import dgl
    >>> graph = dgl.heterograph({("n", "genre", "n"): ([0, 1], [2, 2]), ("n", "sequel", "n"): ([0], [1])})
    >>> conv, nodes = KGCNConv(8, 16), torch.randn(3, 8)
    >>> conv(graph, nodes, torch.randn(2)).shape
    torch.Size([3, 16])
    >>> fields = Fields.sample(graph, torch.tensor([0, 1, 1, 0]), k=4, hops=1)
    >>> conv(fields, nodes, torch.randn(4, 2))[0].shape
    torch.Size([4, 1, 16])
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        aggregator: str = "sum",
        activation: Callable[[Tensor], Tensor] | None = torch.relu,
        bias: bool = True,
    ) -> None:
        if aggregator not in AGGREGATORS:
            raise InputError(f"aggregator must be one of {', '.join(AGGREGATORS)}, not {aggregator!r}.")
        super().__init__(in_dim, out_dim, 2 if aggregator == "concat" else 1, bias, activation)
        self.aggregator = aggregator

    def extra_repr(self) -> str:
        return f"aggregator={self.aggregator!r}"

    def _on_graph(self, index: GraphIndex, features: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        attention = weighted_exp(
            weights, logits - log_totals(index, logits, weights, loop=False)[index.target]
        )
        own, sums = features[: index.num_targets], message_sums(index, features, attention)
        if self.aggregator == "concat":
            return torch.cat([own, sums], dim=1)
        return sums if self.aggregator == "neighbor" else own + sums

    def level(self, fields: Fields, hop: int, own_rows: Tensor, rows: Tensor) -> Level:
        relations = fields.relations[hop].reshape(rows.shape)
        return Level(own_rows if self.aggregator == "sum" else None, rows, relations)
