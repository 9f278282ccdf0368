"""The CompGCN layer (Vashishth et al., ICLR 2020)."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.graph import (
    Features,
    Graph,
    GraphIndex,
    index_of,
    join_features,
    layer_graph,
    message_weights,
    split_features,
)
from kgdgl.nn.batch_norm import normalised_and_activated
from kgdgl.nn.compositions import COMPOSITIONS, Form
from kgdgl.nn.own_composition import OwnComposition
from kgdgl.nn.side_by_side import joined, side_products
from kgdgl.ops.activation import activated
from kgdgl.ops.composition import Scales
from kgdgl.ops.precision import summing_dtype

NORMS = ("none", "right", "both", "log")
#: A node's factor in c, from its degree.
_SCALES: dict[str, Callable[[Tensor], Tensor]] = {
    "right": torch.reciprocal,
    "both": torch.rsqrt,
    "log": lambda degrees: (1 + degrees.log()) / degrees,
}


class CompGCNConv(nn.Module):
    """h_v' = f(Σ_(u,r,v) c φ(h_u, z_r) W_out + Σ_(v,r,u) c φ(h_u, z_r+R) W_in + φ(h_v, z_self) W_self).

    Relations become z' = z W_rel. φ is "sub", "mult" or "corr". c is 1 for norm "none", 1 / deg v for
    "right", 1 / √(deg u · deg v) for "both" and (1 + ln deg v) / deg v for "log", where deg counts both
    directions. f is batch norm, then the activation; without them the layer is exactly the sum.
    φ may also be your own function or module, from nodes and relations [messages, in_dim] to the same shape.

    >>> import dgl
    >>> graph = dgl.heterograph({("n", "likes", "n"): ([0, 1], [1, 2]), ("n", "knows", "n"): ([2], [0])})
    >>> nodes, relations = CompGCNConv(8, 16)(graph, torch.randn(3, 8), torch.randn(4, 8))
    >>> nodes.shape, relations.shape
    (torch.Size([3, 16]), torch.Size([4, 16]))
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        composition: str | Callable[[Tensor, Tensor], Tensor] = "corr",
        norm: str = "both",
        batch_norm: bool = True,
        activation: Callable[[Tensor], Tensor] | None = torch.tanh,
    ) -> None:
        super().__init__()
        for name, value, choices in ("composition", composition, COMPOSITIONS), ("norm", norm, NORMS):
            if not (name == "composition" and callable(value)) and value not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        if min(in_dim, out_dim) < 1:
            raise InputError(f"in_dim and out_dim must be at least 1, not {in_dim} and {out_dim}.")
        self.in_dim, self.out_dim, self.norm = in_dim, out_dim, norm
        self.composition = composition if isinstance(composition, str) else "own"
        self.form: Form = (
            COMPOSITIONS[composition] if isinstance(composition, str) else OwnComposition(composition, in_dim)
        )
        self.weight_out, self.weight_in, self.weight_self, self.weight_rel = (
            nn.Parameter(torch.empty(in_dim, out_dim)) for _ in range(4)
        )
        self.self_relation = nn.Parameter(torch.empty(in_dim))
        self.batch_norm = nn.BatchNorm1d(out_dim) if batch_norm else None
        self.activation = activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's initial weights."""
        for weight in self.weight_out, self.weight_in, self.weight_self, self.weight_rel:
            nn.init.xavier_normal_(weight)
        nn.init.normal_(self.self_relation, std=self.form.spread(self.in_dim))
        if self.batch_norm is not None:
            self.batch_norm.reset_parameters()

    def extra_repr(self) -> str:
        return f"{self.in_dim}, {self.out_dim}, composition={self.composition!r}, norm={self.norm!r}"

    def forward(
        self,
        graph: Graph | Tensor,
        nodes: Features | tuple[Features, Features],
        relations: Tensor,
        *,
        etypes: Tensor | None = None,
        edge_weight: Features | None = None,
    ) -> tuple[Features, Tensor]:
        """The target nodes' new vectors and the relations' [2R, out_dim].

        graph: a DGL graph or an `edge_index`, whose inverse edges are added here; or a block, whose edges
        are all the messages there are.
        nodes: [sources, in_dim], or a dict by type. relations: [2R, in_dim]; row r + R is r's inverse.
        etypes: each edge's relation, unless it has an edge type. edge_weight: a factor for each edge.
        """
        if relations.dim() != 2 or len(relations) % 2:
            raise InputError(
                f"relations must be [2R, {self.in_dim}], with a row for each relation and then for each "
                f"inverse, not {list(relations.shape)}."
            )
        graph = layer_graph(graph, nodes, etypes, len(relations) // 2)
        sources = join_features(graph, nodes)
        index = index_of(
            graph, etypes, num_relations=len(relations) // 2, device=sources.device, compare=True
        )
        out = self.propagate(index, sources, relations, message_weights(graph, edge_weight))
        return split_features(graph, out, like=nodes), relations @ self.weight_rel

    def propagate(
        self,
        index: GraphIndex,
        nodes: Tensor,
        relations: Tensor,
        weights: Tensor | None = None,
        beside: Sequence["CompGCNConv"] = (),
    ) -> Tensor:
        """The new vectors of an index's targets. weights: [messages], on top of the normalisation.

        Layers `beside` this one, with its settings, run in the same calls. Each has in_dim more columns of
        the nodes and the relations, and out_dim more of the result.
        """
        layers = self, *beside
        nodes, relations, weights, scales = self._operands(layers, index, nodes, relations, weights)
        if beside and isinstance(self.form, OwnComposition):  # each layer's may have weights of its own
            apart = zip(layers, nodes.split(1, 1), relations.split(1, 1), strict=True)
            sums = torch.cat([one.form.sums(index, h, z, weights, scales) for one, h, z in apart], 2)
        else:
            sums = self.form.sums(index, nodes, relations, weights, scales)
        return self._update(layers, sums, None if index.real is None else index.real[: index.num_targets])

    @torch.no_grad()
    def propagate_in_parts(
        self, index: GraphIndex, nodes: Tensor, relations: Tensor, rows: int
    ) -> Iterator[tuple[slice, Tensor]]:
        """`propagate` for `rows` targets at a time, in evaluation mode, without gradients."""
        operands = self._operands([self], index, nodes, relations, None)
        for start in range(0, index.num_targets, rows):
            stop = min(start + rows, index.num_targets)
            sums = self.form.sums(index, *operands, range(start, stop))
            yield slice(start, stop), self._update([self], sums)

    def _operands(
        self,
        layers: Sequence["CompGCNConv"],
        index: GraphIndex,
        nodes: Tensor,
        relations: Tensor,
        weights: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor | None, Scales]:
        """What `Form.sums` takes, in the working precision."""
        self._check(index, nodes, relations, weights, len(layers) * self.in_dim)
        device, dtype = nodes.device.type, self.weight_self.dtype
        if torch.is_autocast_enabled(device) and dtype != torch.float64:
            dtype = torch.get_autocast_dtype(device)
        relations = torch.cat([relations, joined([layer.self_relation for layer in layers])[None]])
        vectors = (each.to(dtype).reshape(-1, self.in_dim) for each in (nodes, relations))
        nodes, relations = (each.unflatten(0, (-1, len(layers))) for each in self.form.operands(*vectors))
        if index.weights is not None:
            weights = index.weights if weights is None else weights * index.weights
        if self.norm == "none":
            return nodes, relations, weights, Scales()
        scales = index.of_degrees(_SCALES[self.norm], summing_dtype(dtype))
        return nodes, relations, weights, Scales(scales, self.norm == "both")

    def _update(self, layers: Sequence["CompGCNConv"], sums: Tensor, real: Tensor | None = None) -> Tensor:
        """sums: [targets, 3, layers, width]."""
        matrices = [each for one in layers for each in (one.weight_out, one.weight_in, one.weight_self)]
        folded = self.form.folded(torch.stack(tuple(matrices)).to(sums.dtype))
        out = side_products(sums.transpose(1, 2).flatten(2), folded.reshape(len(layers), -1, self.out_dim))
        norms = [layer.batch_norm for layer in layers if layer.batch_norm is not None]
        if not norms:
            return activated(out, self.activation)
        pairs = zip(norms, out.split(self.out_dim, 1) if len(norms) > 1 else [out], strict=True)
        return joined([normalised_and_activated(*pair, real, self.activation) for pair in pairs])

    @staticmethod
    def _check(index: GraphIndex, nodes: Tensor, relations: Tensor, weights: Tensor | None, dim: int) -> None:
        for name, tensor, shape, rows in (
            ("nodes", nodes, (index.num_sources, dim), "node"),
            ("relations", relations, (2 * index.num_relations, dim), "relation, then each inverse"),
            ("edge_weight", weights, index.source.shape, "message"),
        ):
            if tensor is not None and (tensor.shape != shape or tensor.device != index.device):
                raise InputError(
                    f"{name} must be {list(shape)} on {index.device}, with a row for each {rows}, "
                    f"not {list(tensor.shape)} on {tensor.device}."
                )
