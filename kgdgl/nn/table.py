"""An embedding table whose lookups have row-sparse gradients."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Table(nn.Module):
    """`rows` vectors of size `dim`, drawn from N(0, std²).

    `table(ids)` has a sparse gradient, so that a step costs nothing for the rows it leaves alone;
    `table.weight` has a dense one.
    """

    def __init__(self, rows: int, dim: int, std: float = 1e-3, splittable: bool = False) -> None:
        super().__init__()
        self.splittable = splittable
        self.weight = nn.Parameter(torch.empty(rows, dim))
        nn.init.normal_(self.weight, std=std)

    def forward(self, ids: Tensor) -> Tensor:
        """ids: any shape, in range. Returns [*ids.shape, dim]."""
        return functional.embedding(ids, self.weight, sparse=True)
