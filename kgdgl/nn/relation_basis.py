"""Relation vectors as mixtures of a few shared ones."""

import torch
from torch import Tensor, nn


class RelationBasis(nn.Module):
    """z_r = Σ_b α_rb v_b, so that a relation costs B parameters instead of d.

    Calling it gives [num_relations, dim], with entries of spread `std` at first. Count inverse relations too:

    >>> RelationBasis(2 * 237, dim=100, bases=50)().shape
    torch.Size([474, 100])
    """

    def __init__(self, num_relations: int, dim: int, bases: int, std: float = 0.1) -> None:
        super().__init__()
        self.coefficients = nn.Parameter(torch.empty(num_relations, bases).normal_(std=bases**-0.5))
        self.vectors = nn.Parameter(torch.empty(bases, dim).normal_(std=std))

    def forward(self) -> Tensor:
        return self.coefficients @ self.vectors
