"""The TransE decoder (Bordes et al., 2013)."""

from torch import Tensor

from kgdgl.nn.decoder import Decoder


class TransE(Decoder):
    """margin − ‖h + z − t‖₁.

    >>> import torch
    >>> TransE(margin=9)(torch.ones(1, 2), torch.ones(1, 2), torch.zeros(1, 2))
    tensor([5.])
    """

    l1 = True

    def __init__(self, margin: float = 9.0) -> None:
        super().__init__()
        self.margin = margin

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        return heads + relations
