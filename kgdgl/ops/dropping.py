"""Dropout in one pass, with no mask to keep."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.backends import cuda_serves, kernel_for
from kgdgl.ops.draws import row_bits
from kgdgl.ops.generators import next_seed
from kgdgl.ops.registration import differentiable, operator

_RUN = 1024  # values that share a random stream, as in csrc/core/dropout.h


def dropout(values: Tensor, p: float, training: bool = True, inplace: bool = False) -> Tensor:
    """`torch.nn.functional.dropout`, which inside a fit follows the fit's seed."""
    if not (training and 0 < p < 1) or (seed := next_seed()) is None:
        return functional.dropout(values, p, training, inplace)
    out = dropped(values, p, seed)
    return values.copy_(out) if inplace else out


def _empty(values: Tensor, share: float, seed: int) -> Tensor:
    return values.new_empty(values.shape)


@operator(fake=_empty)
def dropped(values: Tensor, share: float, seed: int) -> Tensor:
    """Each value is zero with the chance `share`, which is below 1, and is otherwise divided by 1 - share.

    A seed drops the same places on every device.
    """
    kernel, out = kernel_for("dropped", values), _empty(values, share, seed)
    if kernel is None or (values.dtype == torch.float16 and not cuda_serves(values)):
        runs = torch.arange(-(-values.numel() // _RUN), device=values.device)
        kept = row_bits(seed, runs, _RUN).flatten()[: values.numel()].view(values.shape) >= int(share * 2**32)
        return out.copy_(values * kept * (1 / (1 - share)))
    kernel(values.contiguous(), values.numel(), share, seed, out)
    return out


def _keep(ctx: Any, inputs: tuple[Tensor, float, int], output: Tensor) -> None:
    ctx.settings = inputs[1:]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return dropped(grad, *ctx.settings), None, None


differentiable(dropped, setup=_keep, backward=_backward, any_order=True)
