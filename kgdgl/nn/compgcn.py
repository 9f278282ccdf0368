"""The CompGCN layer (Vashishth et al., ICLR 2020)."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.graph import Features, Graph, GraphIndex, index_of, join_features, message_weights, split_features
from kgdgl.nn.batch_norm import batch_normalised
from kgdgl.nn.compositions import COMPOSITIONS
from kgdgl.ops.activation import activated
from kgdgl.ops.composition import aggregate_range, compose_aggregate
from kgdgl.ops.products import product

NORMS = ("none", "right", "both", "log")


class CompGCNConv(nn.Module):
    """h_v' = f(Σ_(u,r,v) c φ(h_u, z_r) W_out + Σ_(v,r,u) c φ(h_u, z_r+R) W_in + φ(h_v, z_self) W_self).

    Relations become z' = z W_rel. φ is "sub", "mult" or "corr". c is 1 for norm "none", 1 / deg v for
    "right", 1 / √(deg u · deg v) for "both" and (1 + ln deg v) / deg v for "log", where deg counts both
    directions. f is batch norm, then the activation; without them the layer is exactly the sum.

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
        composition: str = "corr",
        norm: str = "both",
        batch_norm: bool = True,
        activation: Callable[[Tensor], Tensor] | None = torch.tanh,
    ) -> None:
        super().__init__()
        for name, value, choices in ("composition", composition, COMPOSITIONS), ("norm", norm, NORMS):
            if value not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        if min(in_dim, out_dim) < 1:
            raise InputError(f"in_dim and out_dim must be at least 1, not {in_dim} and {out_dim}.")
        self.in_dim, self.out_dim, self.composition, self.norm = in_dim, out_dim, composition, norm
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
        nn.init.normal_(self.self_relation, std=COMPOSITIONS[self.composition].spread(self.in_dim))
        if self.batch_norm is not None:
            self.batch_norm.reset_parameters()

    def extra_repr(self) -> str:
        return f"{self.in_dim}, {self.out_dim}, composition={self.composition!r}, norm={self.norm!r}"

    def forward(
        self,
        graph: Graph,
        nodes: Features | tuple[Features, Features],
        relations: Tensor,
        *,
        etypes: Tensor | None = None,
        edge_weight: Features | None = None,
    ) -> tuple[Features, Tensor]:
        """The target nodes' new vectors and the relations' [2R, out_dim].

        graph: a DGL graph, whose inverse edges are added here, or a block from our sampler.
        nodes: [sources, in_dim], or a dict by type. relations: [2R, in_dim]; row r + R is r's inverse.
        etypes: each edge's relation, for a homogeneous graph. edge_weight: a factor for each edge.
        """
        if relations.dim() != 2 or len(relations) % 2:
            raise InputError(
                f"relations must be [2R, {self.in_dim}], with a row for each relation and then for each "
                f"inverse, not {list(relations.shape)}."
            )
        sources = join_features(graph, nodes)
        index = index_of(
            graph, etypes, num_relations=len(relations) // 2, device=sources.device, compare=True
        )
        out = self.propagate(index, sources, relations, message_weights(graph, edge_weight))
        return split_features(graph, out, like=nodes), relations @ self.weight_rel

    def propagate(
        self, index: GraphIndex, nodes: Tensor, relations: Tensor, weights: Tensor | None = None
    ) -> Tensor:
        """The new vectors of an index's targets. weights: [messages], on top of the normalisation."""
        nodes, operands = self._operands(index, nodes, relations, weights)
        sums = compose_aggregate(index, *operands, COMPOSITIONS[self.composition].kernel)
        targets = nodes if index.num_targets == len(nodes) else nodes[: index.num_targets]
        return self._update(targets, sums, None if index.real is None else index.real[: index.num_targets])

    @torch.no_grad()
    def propagate_in_parts(
        self, index: GraphIndex, nodes: Tensor, relations: Tensor, rows: int
    ) -> Iterator[tuple[slice, Tensor]]:
        """`propagate` for `rows` targets at a time, in evaluation mode, without gradients."""
        nodes, operands = self._operands(index, nodes, relations, None)
        for start in range(0, index.num_targets, rows):
            stop = min(start + rows, index.num_targets)
            sums = aggregate_range(index, start, stop, *operands, COMPOSITIONS[self.composition].kernel)
            yield slice(start, stop), self._update(nodes[start:stop], sums)

    def _operands(
        self, index: GraphIndex, nodes: Tensor, relations: Tensor, weights: Tensor | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor | None]]:
        """The nodes in the working precision, and the nodes, relations and weights that the kernel takes."""
        self._check(index, nodes, relations, weights)
        device = nodes.device.type
        dtype = self.weight_self.dtype
        if torch.is_autocast_enabled(device) and dtype != torch.float64:
            dtype = torch.get_autocast_dtype(device)
        nodes = nodes.to(dtype)
        sources, relations = COMPOSITIONS[self.composition].operands(nodes, relations.to(dtype))
        for factor in index.weights, _normalisation(index, self.norm, dtype):
            if factor is not None:
                weights = factor if weights is None else weights * factor
        return nodes, (sources, relations, weights)

    def _update(self, targets: Tensor, sums: Tensor, real: Tensor | None = None) -> Tensor:
        """targets: [T, in_dim]; sums: [2T, width], each target's forward and inverse messages."""
        composition = COMPOSITIONS[self.composition]
        both = composition.folded(torch.stack([self.weight_out, self.weight_in])).flatten(0, 1)
        out = composition.loop(targets, self.self_relation, self.weight_self)
        out += product(sums.view(len(targets), len(both)), both.to(out.dtype))
        if self.batch_norm is not None:
            out = batch_normalised(self.batch_norm, out, real)
        return activated(out, self.activation)

    def _check(self, index: GraphIndex, nodes: Tensor, relations: Tensor, weights: Tensor | None) -> None:
        for name, tensor, shape, rows in (
            ("nodes", nodes, (index.num_sources, self.in_dim), "node"),
            ("relations", relations, (2 * index.num_relations, self.in_dim), "relation, then each inverse"),
            ("edge_weight", weights, index.source.shape, "message"),
        ):
            if tensor is not None and (tensor.shape != shape or tensor.device != index.device):
                raise InputError(
                    f"{name} must be {list(shape)} on {index.device}, with a row for each {rows}, "
                    f"not {list(tensor.shape)} on {tensor.device}."
                )


def _normalisation(index: GraphIndex, norm: str, dtype: torch.dtype) -> Tensor | None:
    """c for each message."""
    if norm == "none":
        return None
    # A node without edges may still have messages of padding.
    degrees = index.degrees.clamp(min=1).to(torch.promote_types(dtype, torch.float32))
    if norm != "both":
        return ((1 + degrees.log() if norm == "log" else 1) / degrees).index_select(0, index.target)
    scale = degrees.rsqrt()
    return scale.index_select(0, index.target).mul_(scale.index_select(0, index.source))
