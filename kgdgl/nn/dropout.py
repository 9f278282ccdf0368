"""Dropout that follows a fit's own seed, and torch's anywhere else."""

from torch import Tensor, nn

from kgdgl.ops.dropping import dropout


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)
