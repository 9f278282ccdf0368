"""The weights of CompGCN layers that are conditioned on the query."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgdgl.ops.path_reference import HEAD_ROWS, LAYER_ROWS, WIDTH, PathWeights

_RANK = 4  # vectors of each relation in each layer, which a query mixes
_DEPARTURE = 0.3  # the scale of a relation's own part of the query's vectors, which slows its learning
_STARTING_VALUES = {"sum": 0.3, "root": 1.0, "mean": 1.0, "gain": 1.0}


class PathLayers(nn.Module):
    """`ops.path_reference` has the equations. A query's vectors are common ones plus its relation's own.

    `basis` and `asked` have a row for each of the 2R relations; row r + R is the inverse of r.
    """

    def __init__(self, num_relations: int, layers: int, head: bool) -> None:
        super().__init__()
        self.num_relations, self.layers = num_relations, layers
        names = ["start", *LAYER_ROWS * layers, *(name for name in HEAD_ROWS * head for _ in range(2))]
        common, asked = torch.zeros(len(names), WIDTH), torch.zeros(2 * num_relations, len(names), WIDTH)
        for row, name in enumerate(names):
            common[row] = (_STARTING_VALUES | {"start": 1.0}).get(name, 0.0)
            if name in ("bias", "out"):
                common[row].normal_(std=0.3 if row <= layers * len(LAYER_ROWS) else 0.1)
            if name in ("start", "mix"):
                asked[:, row].normal_(std=0.1 / _DEPARTURE)
            if name == "mix":
                common[row, 0] = 1
        basis = 0.1 * torch.randn(2 * num_relations, layers, _RANK, WIDTH)
        basis[:, :, 0] += 0.2
        self.common, self.asked = nn.Parameter(common.flatten()), nn.Parameter(asked.flatten(1))
        self.basis = nn.Parameter(basis)
        self.matrices = nn.Parameter(0.15 * torch.randn(layers + head, 2, WIDTH, WIDTH))

    def extra_repr(self) -> str:
        return f"num_relations={self.num_relations}, layers={self.layers}"

    def weights(self, relations: Tensor, sparse: bool = False) -> PathWeights:
        """The weights for queries of these `relations`. With `sparse`, `asked` gets a row-sparse gradient."""
        departures = functional.embedding(relations, self.asked, sparse=sparse)
        own = torch.add(self.common, departures, alpha=_DEPARTURE).unflatten(1, (-1, WIDTH))
        return PathWeights(own, self.basis, self.matrices)
