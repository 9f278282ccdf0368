"""The ConvE decoder (Dettmers et al., 2018)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgdgl.nn.batch_norm import track_statistics
from kgdgl.nn.decoder import Decoder
from kgdgl.nn.dropout import Dropout
from kgdgl.ops.products import product, rounded_up


class ConvE(Decoder):
    """A convolution over the head and the relation, interleaved into a square image, then a linear layer.

    The image is padded with zeros, so any `dim` serves; 200 gives the CompGCN paper's 20 × 20.

    >>> ConvE(7, filters=4).eval()(torch.ones(5, 7), torch.ones(5, 7), torch.ones(5, 7)).shape
    torch.Size([5])
    """

    biased = True
    patches: Tensor  # [places, pixels of a filter + 1]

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
        pixels = torch.arange(self.side**2).view(self.side, self.side)
        patches = pixels.unfold(0, kernel_size, 1).unfold(1, kernel_size, 1).reshape(-1, kernel_size**2)
        # The pixel after the last holds 1, and carries the filters' biases.
        self.register_buffer("patches", functional.pad(patches, (0, 1), value=self.side**2), persistent=False)
        self.batch_norm = nn.BatchNorm1d(dim)
        self.dropout = Dropout(dropout)

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        interleaved = torch.stack([heads, relations], dim=2).flatten(1)
        image = functional.pad(interleaved, (0, self.side**2 - interleaved.shape[1]))
        maps = self._maps(image.view(-1, 1, self.side, self.side))
        hidden = product(self.linear.weight, self.dropout(maps)).T[: len(heads)].contiguous()
        return self.batch_norm(self.dropout(hidden).to(heads.dtype)).relu()

    def _maps(self, image: Tensor) -> Tensor:
        """`convolution(image)` as [places × filters, B], with columns of zeros up to a round B.

        With the batch last, patches are whole rows to copy. The maps are by far the largest tensor, and
        one product writes them, as their batch norm is folded into the filters.
        """
        pixels = functional.pad(self.convolution[0](image).flatten(1), (0, 1), value=1.0)
        pixels = functional.pad(pixels, (0, 0, 0, rounded_up(len(image)) - len(image))).T.contiguous()
        device = image.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else pixels.dtype
        with torch.autocast(device, enabled=False):
            filters = self._folded_filters(pixels, len(image))
        patches = pixels.to(dtype).index_select(0, self.patches.flatten()).unflatten(0, self.patches.shape)
        return filters.to(dtype).expand(len(patches), -1, -1).bmm(patches).relu_().flatten(0, 1)

    def _folded_filters(self, pixels: Tensor, batch: int) -> Tensor:
        """[filters, pixels of a filter + 1]. Maps are linear in patches, whose moments give theirs."""
        weight, norm = self.convolution.get_parameter("1.weight").flatten(1), self.convolution[2]
        assert (
            isinstance(norm, nn.BatchNorm2d)
            and norm.running_mean is not None
            and norm.running_var is not None
        )
        mean, variance = norm.running_mean, norm.running_var
        if norm.training:
            pixels, count = pixels.to(weight.dtype), batch * len(self.patches)
            pairs = (self.patches[:, :, None] * len(pixels) + self.patches[:, None, :]).flatten()
            products = product(pixels, pixels.T).flatten().index_select(0, pairs)
            moments = products.view(len(self.patches), weight.shape[1] + 1, -1).sum(0) / count
            mean = weight @ moments[-1, :-1]
            variance = (((weight @ moments[:-1, :-1]) * weight).sum(1) - mean.square()).clamp(min=0)
            track_statistics(norm, mean, variance * (count / (count - 1)))
        scale = norm.weight * (variance + norm.eps).rsqrt()
        return torch.cat([scale[:, None] * weight, (norm.bias - scale * mean)[:, None]], dim=1)
