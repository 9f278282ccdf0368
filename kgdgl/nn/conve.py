"""The ConvE decoder (Dettmers et al., 2018)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgdgl.nn.decoder import Decoder
from kgdgl.nn.dropout import Dropout


class ConvE(Decoder):
    """A convolution over the head and the relation, interleaved into a square image, then a linear layer.

    The image is padded with zeros, so any `dim` serves; 200 gives the CompGCN paper's 20 × 20.

    >>> ConvE(7, filters=4).eval()(torch.ones(5, 7), torch.ones(5, 7), torch.ones(5, 7)).shape
    torch.Size([5])
    """

    biased = True

    def __init__(self, dim: int, filters: int = 200, kernel_size: int = 7, dropout: float = 0.3) -> None:
        super().__init__()
        self.side = max(2, math.ceil(math.sqrt(2 * dim)))
        kernel_size = min(kernel_size, self.side - 1)
        self.convolution = nn.Sequential(
            nn.BatchNorm2d(1),
            nn.Conv2d(1, filters, kernel_size, bias=False),
            nn.BatchNorm2d(filters),
            nn.ReLU(inplace=True),
        )
        self.linear = nn.Linear(filters * (self.side - kernel_size + 1) ** 2, dim, bias=False)
        self.batch_norm = nn.BatchNorm1d(dim)
        self.dropout = Dropout(dropout)

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        interleaved = torch.stack([heads, relations], dim=2).flatten(1)
        image = functional.pad(interleaved, (0, self.side**2 - interleaved.shape[1]))
        hidden = self.linear(self.dropout(self._maps(image.view(-1, 1, self.side, self.side))))
        return self.batch_norm(self.dropout(hidden).to(heads.dtype)).relu()

    def _maps(self, image: Tensor) -> Tensor:
        """`convolution(image)`, flat with the filters last.

        With one input channel, a product over the patches is quicker than torch's convolution, and it
        leaves the maps in the layout that the linear layer reads.
        """
        image_norm, filters, maps_norm, activation = self.convolution
        weight = filters.get_parameter("weight")
        patches = image_norm(image)[:, 0].unfold(1, weight.shape[2], 1).unfold(2, weight.shape[3], 1)
        maps = functional.linear(patches.flatten(3), weight.flatten(1)).permute(0, 3, 1, 2)
        return activation(maps_norm(maps)).permute(0, 2, 3, 1).flatten(1)
