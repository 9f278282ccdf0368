"""Entity vectors and features, CompGCN layers, and a linear layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from kgdgl.classify.encoding import encoder_of
from kgdgl.classify.options import NodeClassifierOptions
from kgdgl.graph.index import GraphIndex
from kgdgl.nn.encoder import VALUES_PER_PART
from kgdgl.nn.feature_input import FeatureInput
from kgdgl.nn.table import Table
from kgdgl.ops.composition import Composition, compose_aggregate
from kgdgl.sampling.blocks import Block

_SIGN_COLUMNS = 15
_SHARING_POWER = 3


class NodeModel(nn.Module):
    """An entity's input is a vector common to all, plus its own times `sharing`, plus its features'."""

    sharing: Tensor

    def __init__(
        self, entities: int, relations: int, classes: int, features: int, options: NodeClassifierOptions
    ) -> None:
        super().__init__()
        dim = options.dim
        assert dim
        self.entities = Table(entities, dim, std=0.01, splittable=True)
        self.common = nn.Parameter(torch.empty(dim).normal_(std=0.1))
        self.register_buffer("sharing", torch.ones(entities))
        self.features = FeatureInput(features, dim) if features else None
        # Given vectors may need bending; learned ones do better in linear layers.
        self.encoder = encoder_of(relations, options, torch.relu if features else None)
        if options.residual and options.composition == "mult" and self.encoder.relations is not None:
            # Relations start alike, so that a neighbour's vector means the same along any of them.
            nn.init.normal_(self.encoder.relations, mean=1.0, std=0.3)
        self.head = nn.Linear(dim, classes)

    def forward(self, blocks: Sequence[Block], ids: Tensor, features: Tensor | None) -> tuple[Tensor, Tensor]:
        """The logits of the last block's targets, and the input entities' own vectors. features: [N, F]."""
        own = self.entities(ids)
        return self.head(self.encoder.nodes(blocks, self._inputs(own, ids, features))), own

    @torch.no_grad()
    def evaluate(self, blocks: Sequence[Block], ids: Tensor, features: Tensor | None) -> Tensor:
        """The logits alone, on one process."""
        return self.head(self.encoder.nodes(blocks, self._inputs(self.entities.weight[ids], ids, features)))

    @torch.no_grad()
    def encode(self, index: GraphIndex, features: Tensor | None) -> Tensor:
        """Every entity's vector, from the whole graph."""
        table = self.entities.weight
        nodes = torch.empty_like(table)
        width = max(table.shape[1], 0 if features is None else features.shape[1])
        for ids in torch.arange(len(table), device=table.device).split(1 + VALUES_PER_PART // width):
            nodes[ids] = self._inputs(table[ids], ids, features)
        return self.encoder.infer(index, nodes)[0]

    @torch.no_grad()
    def classify(self, index: GraphIndex, features: Tensor | None) -> tuple[Tensor, Tensor]:
        """The probability of every entity's likeliest class, and that class."""
        parts = self.encode(index, features).split(1 + VALUES_PER_PART // self.head.out_features)
        probabilities, labels = zip(*(self.head(part).softmax(1).max(1) for part in parts), strict=True)
        return torch.cat(probabilities), torch.cat(labels)

    def _inputs(self, own: Tensor, ids: Tensor, features: Tensor | None) -> Tensor:
        nodes = torch.addcmul(self.common, own, self.sharing[ids, None])
        return nodes if self.features is None or features is None else nodes + self.features(features[ids])


def sharing(index: GraphIndex, labelled: Tensor, hops: int, seed: int) -> Tensor:
    """How widely each entity is shared among the labelled ones, from 0 to 1.

    A vector that only one label sees would just memorise that label. With p_l the chance that a walk of up to
    `hops` steps from l meets the entity, this is a power of 1 - Σ p_l² / (Σ p_l)². Walks carry random signs,
    whose sum has the mean square Σ p_l², so the cost does not grow with the number of labels.
    """
    signs = torch.randn(
        len(labelled), 1 + _SIGN_COLUMNS, generator=torch.Generator().manual_seed(seed)
    ).sign()
    signs[:, 0] = 1
    walks = torch.zeros(index.num_sources, signs.shape[1], device=index.device)
    walks[labelled] = signs.to(index.device)
    ones = walks.new_ones(2 * index.num_relations, signs.shape[1])
    for _ in range(hops):
        leaving = walks / index.degrees.clamp(min=1)[:, None]
        arriving = compose_aggregate(index, leaving, ones, None, Composition.PRODUCT)
        walks.add_(arriving[::2]).add_(arriving[1::2])
    concentration = (walks[:, 1:] / walks[:, :1]).square_().mean(1).nan_to_num_(1)
    return (1 - concentration).clamp_(min=0) ** _SHARING_POWER
