"""Node features, CompGCN layers, pooling over each graph, and a linear layer."""

import numpy as np
import torch
from torch import Tensor, nn

from kgdgl.classify.encoding import encoder_of
from kgdgl.classify.graphs.data import GraphData
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.nn.feature_input import FeatureInput
from kgdgl.nn.side_by_side import joined, stacked
from kgdgl.sampling.graph_batches import GraphBatch, GraphSet

_NODES_PER_PART = 2**16


def graph_set(data: GraphData, device: torch.device) -> GraphSet:
    arrays = data.node_offsets, data.edge_offsets, data.triples, data.features
    nodes, edges, triples, features = (torch.as_tensor(array, device=device) for array in arrays)
    return GraphSet(nodes, edges, triples, features, len(data.schema.relations))


class GraphModel(nn.Module):
    """Several networks of one shape. On a few hundred graphs, their mean is steadier than any one."""

    def __init__(self, features: int, relations: int, classes: int, options: GraphClassifierOptions) -> None:
        super().__init__()
        self.members = nn.ModuleList(
            Member(features, relations, classes, options) for _ in range(options.members or 1)
        )

    def calibrate(self, batch: GraphBatch) -> None:
        """Take the scale of the features and of the graphs from the training data."""
        for member in self._members():
            member.input.calibrate(batch.features)
            member.usual_size.copy_(batch.sizes.float().mean())

    def forward(self, batch: GraphBatch) -> Tensor:
        """Logits: [graphs, classes, members]."""
        first, *others = members = self._members()
        nodes = first.input(batch.features, beside=[member.input for member in others])
        nodes = first.encoder.nodes(batch.index, nodes, beside=[member.encoder for member in others])
        pooled = [first.pooled(nodes, batch, way).unflatten(1, (len(members), -1)) for way in first.poolings]
        weights = stacked([member.head.weight for member in members])
        biases = stacked([member.head.bias for member in members])
        return torch.baddbmm(biases[..., None], weights, joined(pooled).permute(1, 2, 0)).permute(2, 1, 0)

    @torch.no_grad()
    def probabilities(self, graphs: GraphSet, ids: np.ndarray) -> Tensor:
        """[len(ids), classes], for at least one graph."""
        step = 1 + _NODES_PER_PART * len(graphs) // (1 + len(graphs.features))
        parts = torch.tensor(ids, device=graphs.features.device).split(step)
        return torch.cat([self(graphs.batch(part)).softmax(1).mean(2) for part in parts])

    def classify(self, graphs: GraphSet, ids: np.ndarray) -> tuple[Tensor, Tensor]:
        """The probability of each graph's likeliest class, and that class."""
        probabilities, labels = self.probabilities(graphs, ids).max(1)
        return probabilities, labels

    def _members(self) -> list["Member"]:
        return [member for member in self.members if isinstance(member, Member)]


class Member(nn.Module):
    """One network's weights. All run side by side, and have the same scaling and usual size."""

    usual_size: Tensor

    def __init__(self, features: int, relations: int, classes: int, options: GraphClassifierOptions) -> None:
        super().__init__()
        assert options.dim
        self.poolings = options.readout.split("-")
        self.register_buffer("usual_size", torch.ones(()))
        self.input = FeatureInput(features, options.dim)
        self.encoder = encoder_of(relations, options, torch.relu)
        self.head = nn.Linear(len(self.poolings) * options.dim, classes)

    def pooled(self, nodes: Tensor, batch: GraphBatch, way: str) -> Tensor:
        zeros = nodes.new_zeros(len(batch.sizes) + 1, nodes.shape[1])
        if way == "max":
            owners = batch.owners[:, None].expand_as(nodes)
            return zeros.scatter_reduce(0, owners, nodes, "amax", include_self=False)[:-1]
        sums = zeros.index_add(0, batch.owners, nodes)[:-1]
        return sums / (self.usual_size if way == "sum" else batch.sizes.clamp(min=1)[:, None])
