"""The RotatE decoder (Sun et al., 2019)."""

import torch
from torch import Tensor

from kgdgl.nn.transe import TransE
from kgdgl.ops.triple_terms import complex_product


class RotatE(TransE):
    """margin − ‖h exp(iπz) − t‖₁: a relation turns each complex entry of the head by an angle.

    Entities are laid out as for ComplEx, and the first half of a relation's vector holds its angles. The
    norm sums real and imaginary parts, where the paper's sums moduli, so that TransE's kernels serve it.

    >>> one, quarter_turn, i = torch.tensor([[[1.0, 0.0]], [[0.5, 0.0]], [[0.0, 1.0]]])
    >>> RotatE(margin=9)(one, quarter_turn, i)
    tensor([9.])
    """

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        half = heads.shape[-1] // 2
        angles = torch.pi * relations[..., :half]
        turns = [angles.cos(), angles.sin(), torch.ones_like(heads[..., 2 * half :])]
        return complex_product(heads, torch.cat(turns, dim=-1), half)
