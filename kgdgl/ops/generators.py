"""A fit's own random numbers. Torch's global generators belong to the host program and all its threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_DRAWS = {
    *("rand", "randn", "randint", "randperm", "rand_like", "randn_like", "randint_like"),
    *("bernoulli", "multinomial", "normal", "bernoulli_", "normal_", "uniform_", "kaiming_uniform_"),
}

_CHANNEL_DROPOUTS = {functional.dropout1d: 1, functional.dropout2d: 2, functional.dropout3d: 3}

_own = ContextVar[Callable[[torch.device], torch.Generator | None]]("generators", default=lambda _: None)


def seed_generators(seed: int) -> None:
    """Give this thread a fresh generator on each device, until the enclosing `generator_scope` ends."""
    _own.set(cache(lambda device: torch.Generator(device).manual_seed(seed)))


def generator(device: torch.device) -> torch.Generator | None:
    """What to pass as `generator=`. Outside a fit it is None, which means torch's own."""
    return _own.get()(device)


@contextmanager
def generator_scope() -> Iterator[None]:
    """A block whose seeding ends with it."""
    token = _own.set(_own.get())
    try:
        yield
    finally:
        _own.reset(token)


def dropout(values: Tensor, p: float, training: bool = True, inplace: bool = False) -> Tensor:
    """`torch.nn.functional.dropout`, which takes no generator."""
    if not (training and 0 < p < 1) or (own := generator(values.device)) is None:
        return functional.dropout(values, p, training, inplace)
    factors = torch.empty_like(values).bernoulli_(1 - p, generator=own).div_(1 - p)
    return values.mul_(factors) if inplace else values * factors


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
