"""A learned vector for each entity, plus a projection of its features."""

import torch
from torch import Tensor, nn

from kgdgl.nn.table import Table
from kgdgl.ops.generators import generator

_HIDDEN_SHARE = 0.3


class EntityTable(Table):
    """With features, training hides rows at times; otherwise they would leave the features nothing to do."""

    def __init__(
        self, rows: int, dim: int, std: float, splittable: bool, feature_columns: int = 0, mean: float = 0.0
    ) -> None:
        super().__init__(rows, dim, std, splittable, mean)
        self.projection = nn.Linear(feature_columns, dim, bias=False) if feature_columns else None

    def vectors(self, ids: Tensor | slice | None, features: Tensor | None = None) -> Tensor:
        """Those of the entities `ids`, or of all. features: [rows, feature_columns]."""
        learned = self.weight if ids is None else self.weight[ids] if isinstance(ids, slice) else self(ids)
        if self.projection is None or features is None:
            return learned
        if self.training:
            draws = torch.rand_like(learned[:, :1], generator=generator(learned.device))
            learned = learned * (draws >= _HIDDEN_SHARE)
        return learned + self.projection(features if ids is None else features[ids])
