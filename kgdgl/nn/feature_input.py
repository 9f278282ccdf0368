"""Input features of any scale. A node that has none has a row of NaN, which is scaled to zeros."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def scaling(features: Tensor) -> tuple[Tensor, Tensor]:
    """What to subtract from each column of `features` [n, F], and what to multiply it by then.

    A column is standardised, unless it is a flag or mostly zeros: standardising would make a rare value
    the loudest input, so such a column is divided by its largest magnitude.
    """
    given = features[~features[:, 0].isnan()]
    spread, mean = torch.std_mean(given, 0, correction=0)
    sparse = ((given == 0) | (given == 1)).all(0) | (2 * given.count_nonzero(0) < len(given))
    size = torch.where(sparse, torch.linalg.vector_norm(given, torch.inf, 0), spread)
    return torch.where(sparse, 0, mean), torch.where(size > 1e-6 * mean.abs(), 1 / size, 1)


def unit_rows(features: Tensor) -> Tensor:
    """`features` under their `scaling`, with a mean squared length of 1 over the rows that are given."""
    rows = _scaled(features, *scaling(features))
    lengths = torch.linalg.vector_norm(rows, dim=1)[~features[:, 0].isnan()]
    return rows.div_(float(lengths.square().mean().sqrt()) or 1.0)


class FeatureInput(nn.Module):
    """A linear layer on scaled features. It keeps the `scaling`, to apply it to new graphs."""

    centre: Tensor
    scale: Tensor

    def __init__(self, features: int, dim: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, dim)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    def calibrate(self, features: Tensor) -> None:
        """Take the scaling from these rows."""
        self.centre, self.scale = scaling(features)

    def forward(self, features: Tensor, beside: Sequence["FeatureInput"] = ()) -> Tensor:
        """Inputs `beside` this one, with its scaling, add further columns."""
        scaled, linears = (
            _scaled(features, self.centre, self.scale),
            [each.linear for each in (self, *beside)],
        )
        if not beside:
            return self.linear(scaled)
        weight, bias = (
            torch.cat([each.weight for each in linears]),
            torch.cat([each.bias for each in linears]),
        )
        return functional.linear(scaled, weight, bias)


def _scaled(features: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
    return (features - centre).mul_(scale).nan_to_num_(0)
