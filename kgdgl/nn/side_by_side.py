"""Several networks of one shape in one call. Each has its own columns of a matrix."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kgdgl.ops.products import layer_product


def joined(parts: Sequence[Tensor]) -> Tensor:
    """The parts side by side; one alone is not copied."""
    return torch.cat(list(parts), -1) if len(parts) > 1 else parts[0]


def stacked(parts: Sequence[Tensor]) -> Tensor:
    """The parts along a new first dimension; one alone is not copied."""
    return torch.stack(list(parts)) if len(parts) > 1 else parts[0][None]


def side_products(values: Tensor, matrices: Tensor) -> Tensor:
    """Each network's values [n, networks, d] times its matrix [networks, d, out], as [n, networks · out]."""
    if len(matrices) == 1:
        return layer_product(values.squeeze(1), matrices.squeeze(0))
    return torch.bmm(values.transpose(0, 1), matrices).transpose(0, 1).flatten(1)
