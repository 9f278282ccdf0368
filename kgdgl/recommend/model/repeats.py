"""What having had an item adds to its score: a small network on the pair's habits and its plain score."""

import torch
from torch import Tensor, nn

from kgdgl.recommend.data.habits import HABITS

_WIDTH = 16


class RepeatBonus(nn.Module):
    """Its weights are buffers, since validation fits them. Until then it rises with the pair's count."""

    middle: Tensor
    spread: Tensor
    inner: Tensor
    outer: Tensor
    direct: Tensor

    def __init__(self) -> None:
        super().__init__()
        columns = HABITS + 2  # and the score, and 1
        direct = torch.zeros(columns)
        direct[0], direct[-1] = 0.8, 1.5
        weights = {"inner": torch.zeros(columns, _WIDTH), "outer": torch.zeros(_WIDTH), "direct": direct}
        for name, value in {"middle": torch.zeros(columns), "spread": torch.ones(columns), **weights}.items():
            self.register_buffer(name, value)

    def forward(self, habits: Tensor, scores: Tensor) -> Tensor:
        """habits: [pairs, HABITS]; scores: [pairs]. Returns [pairs]."""
        return self.of_inputs(self.inputs(habits, scores))

    def inputs(self, habits: Tensor, scores: Tensor) -> Tensor:
        return (torch.column_stack([habits, scores, torch.ones_like(scores)]) - self.middle) / self.spread

    def of_inputs(self, inputs: Tensor) -> Tensor:
        return inputs @ self.direct + (inputs @ self.inner).relu() @ self.outer
