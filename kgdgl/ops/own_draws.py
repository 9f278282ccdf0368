"""Making other people's torch code draw from a fit's own random numbers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from kgdgl.ops.dropping import dropout
from kgdgl.ops.generators import generator

_DRAWS = {
    *("rand", "randn", "randint", "randperm", "rand_like", "randn_like", "randint_like"),
    *("bernoulli", "multinomial", "normal", "bernoulli_", "normal_", "uniform_", "kaiming_uniform_"),
}

_CHANNEL_DROPOUTS = {functional.dropout1d: 1, functional.dropout2d: 2, functional.dropout3d: 3}


class OwnDraws(TorchFunctionMode):
    """Passes `generator` for code that does not, such as `nn.Linear`'s. It slows every call of torch's."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.dropout:
            return dropout(*args, **kwargs)
        if axes := _CHANNEL_DROPOUTS.get(func):
            channels = args[0].new_ones(args[0].shape[:-axes] + (1,) * axes)
            return args[0] * dropout(channels, *args[1:], **kwargs)
        if getattr(func, "__name__", "") in _DRAWS and kwargs.get("generator") is None:
            devices = (value.device for value in (*args, *kwargs.values()) if isinstance(value, Tensor))
            device = torch.device(kwargs.get("device") or next(devices, "cpu"))
            kwargs = {**kwargs, "generator": generator(device)}
        return func(*args, **kwargs)
