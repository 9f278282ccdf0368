"""A stack of CompGCN layers, shared by link prediction and the classifiers."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.graph.index import GraphIndex
from kgdgl.nn.compgcn import CompGCNConv
from kgdgl.nn.compositions import COMPOSITIONS
from kgdgl.nn.dropout import Dropout
from kgdgl.nn.own_composition import OwnComposition
from kgdgl.nn.own_part import own_parts, working_copy
from kgdgl.nn.relation_basis import RelationBasis
from kgdgl.nn.side_by_side import joined, side_products, stacked
from kgdgl.own import Own

VALUES_PER_PART = 2**22  # of the output, in inference


class Encoder(nn.Module):
    """Holds the relation vectors and the layers; the caller supplies node vectors.

    `dims` lists the input width and then each layer's, so one entry means no layers. The paper's form has
    symmetric normalisation, batch norm and tanh. The residual form adds each layer's mean of messages, after
    `activation`, to its input.
    `norm` replaces either form's normalisation.
    """

    def __init__(
        self,
        num_relations: int,
        dims: Sequence[int],
        *,
        composition: str = "mult",
        residual: bool = True,
        bases: int = 0,
        dropout: float = 0.0,
        activation: Callable[[Tensor], Tensor] | None = None,
        norm: str | None = None,
    ) -> None:
        super().__init__()
        if residual and len(set(dims)) > 1:
            raise InputError(f"Residual layers keep their width, so they cannot go through {list(dims)}.")
        self.residual = residual
        count = 2 * num_relations
        spread = OwnComposition.spread if isinstance(composition, Own) else COMPOSITIONS[composition].spread
        std = spread(dims[0]) if residual else (2 / (count + dims[0])) ** 0.5
        self.basis = RelationBasis(count, dims[0], bases, std) if bases else None
        self.relations = None if bases else nn.Parameter(torch.empty(count, dims[0]).normal_(std=std))
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList()
        for size, next_size in pairwise(dims):
            phi = working_copy(composition) if isinstance(composition, Own) else composition
            self.layers.append(
                CompGCNConv(size, size, phi, norm or "right", batch_norm=False, activation=activation)
                if residual
                else CompGCNConv(size, next_size, phi, norm or "both")
            )
        for _, part in own_parts(self, OwnComposition):
            part.try_out()

    @torch.no_grad()
    def start_as_mean(self) -> None:
        """Make each residual layer add, roughly, the mean of a node's neighbours, whatever the relation."""
        for layer in self._layers():
            form, identity = layer.form, torch.eye(layer.in_dim)
            neutral = form.neutral(layer.in_dim)
            for weight in layer.weight_out, layer.weight_in:
                weight.copy_(form.compose(identity, neutral).T)
            layer.weight_self.zero_()
            layer.weight_rel.zero_()
        if self.basis is None:
            self._first_relations().mul_(0.1).add_(neutral)
        else:
            self.basis.coefficients.mul_(0.1)[:, 0] = 1
            self.basis.vectors[0] = neutral

    def forward(
        self,
        graphs: GraphIndex | Sequence[GraphIndex],
        nodes: Tensor,
        weights: Tensor | Sequence[Tensor] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The last targets' vectors and the relations' [2R, d].

        graphs: a whole index, or a block for each layer; nodes: [sources, dims[0]]; weights: one for each
        message, to drop or hide edges, given once or for each block.
        """
        nodes, relations = self._through_layers([self], graphs, nodes, weights)
        return nodes, self._next_relations(self._layers()[-1:], relations)

    def nodes(
        self,
        graphs: GraphIndex | Sequence[GraphIndex],
        nodes: Tensor,
        weights: Tensor | Sequence[Tensor] | None = None,
        beside: Sequence["Encoder"] = (),
    ) -> Tensor:
        """The first result of `forward`. Encoders `beside` this one, of its shape, run on further columns."""
        return self._through_layers([self, *beside], graphs, nodes, weights)[0]

    @torch.no_grad()
    def infer(self, index: GraphIndex, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """What `forward` gives on a whole graph in evaluation mode, holding little but a layer's two ends."""
        relations = self._first_relations()
        for layer in self._layers():
            out = nodes.new_empty(len(nodes), layer.out_dim)
            rows = 1 + VALUES_PER_PART // layer.out_dim
            for part, update in layer.propagate_in_parts(index, nodes, relations, rows):
                out[part] = self._joined(nodes[part], update)
            nodes, relations = out, self._next_relations([layer], relations)
        return nodes, relations

    def _through_layers(
        self,
        encoders: Sequence["Encoder"],
        graphs: GraphIndex | Sequence[GraphIndex],
        nodes: Tensor,
        weights: Tensor | Sequence[Tensor] | None,
    ) -> tuple[Tensor, Tensor]:
        """The last layer's result, and the relations that it read."""
        depth, relations = len(self.layers), joined([each._first_relations() for each in encoders])
        indexes = [graphs] * depth if isinstance(graphs, GraphIndex) else graphs
        factors = weights if isinstance(weights, Sequence) else [weights] * depth
        levels = zip(*(each._layers() for each in encoders), strict=True)
        before: Sequence[CompGCNConv] = ()
        for layers, index, factor in zip(levels, indexes, factors, strict=True):
            relations, before = self._next_relations(before, relations), layers
            update = self.dropout(layers[0].propagate(index, nodes, relations, factor, layers[1:]))
            nodes = self._joined(nodes if len(nodes) == len(update) else nodes[: len(update)], update)
        return nodes, relations

    def _next_relations(self, layers: Sequence[CompGCNConv], relations: Tensor) -> Tensor:
        """The relations after layers that stand side by side, if there are any."""
        if not layers:
            return relations
        matrices = stacked([layer.weight_rel for layer in layers])
        return self._joined(relations, side_products(relations.unflatten(1, (len(layers), -1)), matrices))

    def _layers(self) -> list[CompGCNConv]:
        return [layer for layer in self.layers if isinstance(layer, CompGCNConv)]

    def _first_relations(self) -> Tensor:
        relations = self.relations if self.basis is None else self.basis()
        assert relations is not None
        return relations

    def _joined(self, before: Tensor, update: Tensor) -> Tensor:
        return before + update if self.residual else update
