"""Running under torch's usual settings, whatever the host program has chosen."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from kgdgl.errors import refusing_without_memory
from kgdgl.ops.generators import generator_scope

_FLOAT_FACTORIES = {
    *(torch.empty, torch.zeros, torch.ones, torch.eye, torch.linspace, torch.logspace),
    *(torch.rand, torch.randn),
}
_inside = ContextVar("isolated", default=False)


@contextmanager
def isolated() -> Iterator[None]:
    """A block with float32 and the CPU as defaults, gradients on, and no autocast. Also a decorator.

    It changes nothing that another thread can see, and whatever it seeds lasts no longer than it does.
    Running out of memory in it is an InputError.
    """
    with torch.inference_mode(False), torch.enable_grad(), generator_scope(), ExitStack() as stack:
        stack.enter_context(refusing_without_memory())
        for device in "cpu", "cuda":
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        # Inside a host's autocast block, our own would keep their casts of weights from step to step.
        stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        if not torch.empty(0).is_cpu:
            stack.enter_context(torch.device("cpu"))
        if torch.empty(0).dtype is not torch.float32:
            stack.enter_context(_Float32())
        stack.callback(_inside.reset, _inside.set(True))
        yield


def is_isolated() -> bool:
    """Inside such a block, function modes only set defaults, so no fast path need yield to them."""
    return _inside.get()


class _Float32(TorchFunctionMode):
    """Gives float32 where torch would give its default type, which all threads share."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _FLOAT_FACTORIES and kwargs.get("dtype") is None:
            kwargs = {**kwargs, "dtype": torch.float32}
        result = func(*args, **kwargs)
        if not isinstance(result, Tensor) or result.dtype is not torch.get_default_dtype():
            return result
        if func in (Tensor.double, Tensor.half, Tensor.bfloat16) or _names_type([args, *kwargs.values()]):
            return result
        # Torch converts whole numbers before it computes, and that decides the rounding.
        return func(*map(_as_float32, args), **kwargs).float()


def _names_type(value: Any) -> bool:
    """Whether an argument is a type, or holds floats that have one."""
    if isinstance(value, (list, tuple)):
        return any(map(_names_type, value))
    if isinstance(value, Tensor):
        return value.is_floating_point() or value.is_complex()
    return isinstance(value, torch.dtype) or hasattr(value, "dtype")


def _as_float32(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.dtype is not torch.bool else value
