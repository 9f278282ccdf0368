"""Input features of any scale, as node vectors."""

import torch
from torch import Tensor, nn


class FeatureInput(nn.Module):
    """A linear layer on standardised features. Columns of zeros and ones stay as they are."""

    centre: Tensor
    scale: Tensor

    def __init__(self, features: int, dim: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, dim)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    def calibrate(self, features: Tensor) -> None:
        """Take each column's mean and spread from these rows."""
        spread, mean = torch.std_mean(features, 0, correction=0)
        # Standardising a rare flag would make it the loudest input.
        flags = ((features == 0) | (features == 1)).all(0)
        self.centre.copy_(torch.where(flags, 0, mean))
        self.scale.copy_(torch.where(flags | (spread <= 1e-6 * mean.abs()), 1, 1 / spread))

    def forward(self, features: Tensor) -> Tensor:
        return self.linear((features - self.centre) * self.scale)
