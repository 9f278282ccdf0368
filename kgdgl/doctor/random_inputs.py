"""Random inputs that are the same on every device."""

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.ops.known import Known

NODES, RELATIONS = 90, 5


class Inputs:
    """Draws on the CPU and moves to `device`. Two of these give the same tensors in the same order."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self._generator = torch.Generator().manual_seed(0)

    def floats(self, *shape: int) -> Tensor:
        """Normal float32 values."""
        return torch.randn(shape, generator=self._generator).to(self.device)

    def features(self, *shape: int) -> Tensor:
        """Normal values in the precision under test."""
        return self.floats(*shape).to(self.dtype)

    def ids(self, limit: int, *shape: int, padded: bool = False) -> Tensor:
        """int64 below `limit`, with some -1 among them if `padded`."""
        return torch.randint(-int(padded), limit, shape, generator=self._generator).to(self.device)

    def graph(self, edges: int = 1500) -> GraphIndex:
        """A graph with hubs, loops, repeated edges, isolated nodes and an unused relation."""
        heads, tails = self.ids(NODES - 10, edges), self.ids(NODES - 10, edges) ** 6 // (NODES - 10) ** 5
        triples = torch.stack([heads, self.ids(RELATIONS - 1, edges), tails], dim=1)
        return GraphIndex.from_triples(triples, NODES, RELATIONS)

    def known(self, queries: int, limit: int) -> Known:
        """Lists of all lengths, of ids below `limit`."""
        values = self.ids(limit, 300).unique().int()
        bounds = self.ids(len(values), queries, 2).sort().values
        return Known(bounds[:, 0], bounds[:, 1], values)

    def with_gradients(self, outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor]:
        """The outputs, then the inputs' gradients for a random slope."""
        slopes = [self.floats(*output.shape).to(output.dtype) for output in outputs]
        return [*outputs, *torch.autograd.grad(outputs, inputs, slopes)]


def leaves(*tensors: Tensor) -> list[Tensor]:
    """The tensors, which will now have gradients."""
    return [tensor.requires_grad_() for tensor in tensors]
