"""A user's composition within a CompGCN layer. No kernel knows it, so it makes a message for each edge."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.nn.compositions import COMPOSITIONS, Form
from kgdgl.nn.own_part import VectorPart
from kgdgl.ops.composition import Scales

_VALUES_PER_PART = 2**22  # of the messages made at once in inference


class OwnComposition(VectorPart, Form):
    """`part` is φ(nodes, relations), from two of [messages, dim] to one."""

    option = "composition"

    def compose(self, nodes: Tensor, relations: Tensor) -> Tensor:
        dtype = torch.promote_types(nodes.dtype, torch.float32)
        inputs = nodes.to(dtype), relations.to(dtype).expand_as(nodes)
        return self._checked(self._called(self.part, *inputs), nodes.shape).to(dtype)

    def sums(
        self,
        index: GraphIndex,
        nodes: Tensor,
        relations: Tensor,
        weights: Tensor | None,
        scales: Scales,
        targets: range | None = None,
    ) -> Tensor:
        """`Form.sums`, for this layer alone."""
        nodes, relations = nodes[:, 0], relations[:, 0]
        wanted = targets or range(index.num_targets)
        loops = self.compose(nodes[wanted.start : wanted.stop], relations[-1])
        sums, slots = loops.new_zeros(2 * len(wanted), self.dim), index.slots().long() - 2 * wanted.start
        if scales.values is not None:
            for ends in (index.target, index.source)[: 1 + scales.symmetric]:
                weights = scales.values.index_select(0, ends) * (1 if weights is None else weights)
        parts: Sequence[Tensor | slice] = [slice(None)]
        if targets is not None:
            arriving = ((slots >= 0) & (slots < len(sums))).nonzero()[:, 0]
            parts = arriving.split(1 + _VALUES_PER_PART // self.dim)
        for part in parts:
            sources, kinds = index.source[part], index.relation[part]
            messages = self.compose(nodes.index_select(0, sources), relations.index_select(0, kinds))
            weighted = messages if weights is None else messages * weights[part, None].to(sums.dtype)
            sums.index_add_(0, slots[part], weighted)
        return torch.cat([sums.view(len(wanted), 2, self.dim), loops[:, None]], 1)[:, :, None].to(nodes.dtype)

    def neutral(self, dim: int) -> Tensor:
        """Of the other compositions' neutral vectors, the one that changes a node least."""
        nodes = torch.arange(5 * dim).sin().view(5, dim)
        return min(
            (form.neutral(dim) for form in COMPOSITIONS.values()),
            key=lambda relation: float((self.compose(nodes, relation) - nodes).norm()),
        )

    @staticmethod
    def spread(dim: int) -> float:
        return dim**-0.5

    def _results(self, first: Tensor, second: Tensor, third: Tensor) -> Tensor:
        return self.compose(first, second).flatten()
