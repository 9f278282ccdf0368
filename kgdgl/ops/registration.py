"""Registering a function as the operator `torch.ops.kgdgl.<name>`.

`torch.library.custom_op` would do the same, but its first call imports the compiler stack, which
takes longer than a whole query.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.overrides import has_torch_function

from kgdgl.ops.isolation import is_isolated

_LIBRARY = torch.library.Library("kgdgl", "DEF")
_PLAIN_TYPES = Tensor, nn.Parameter


@dataclass
class _Operator:
    """A plain eager call skips torch's dispatcher, which takes as long as a kernel does on a small batch."""

    dispatched: Any
    direct: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return (self.direct if is_plain(*arguments[:2]) else self.dispatched)(*arguments)


def operator[Function: Callable[..., Any]](
    *, fake: Callable[..., Any], mutates: tuple[str, ...] = ()
) -> Callable[[Function], Function]:
    """Register a function, with its annotations as the schema, and stand the operator in its place.

    Its first argument is a tensor. `fake` takes the same arguments and returns empty outputs.
    """

    def register(function: Function) -> Function:
        name, direct = function.__name__.lstrip("_"), _untraced(function)
        _LIBRARY.define(
            name + torch.library.infer_schema(function, mutates_args=mutates),
            tags=(torch.Tag.pt2_compliant_tag,),
        )
        _LIBRARY.impl(name, direct, "CompositeExplicitAutograd")
        _LIBRARY.impl(name, fake, "Meta")
        return cast(Function, _Operator(getattr(torch.ops.kgdgl, name).default, direct))

    return register


def is_plain(*values: Any) -> bool:
    """Whether the tensors among these are ordinary, and nothing traces, compiles or transforms them."""
    if torch.compiler.is_compiling() or (has_torch_function(values) and not is_isolated()):
        return False
    try:
        for value in values:
            if isinstance(value, Tensor) and (
                type(value) not in _PLAIN_TYPES
                or value.is_meta
                or torch._C._functorch.is_legacy_batchedtensor(value)
            ):
                return False
        watched = torch._C._is_tracing() or torch._C._len_torch_dispatch_stack()
        return not (watched or forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active())
    except AttributeError:  # these names are private, and the dispatcher is right for any call
        return False


def _untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps `torch.compile` out of `function`, where a graph break could part an address from its tensor."""
    disabled = None

    def call(*arguments: Any) -> Any:
        nonlocal disabled
        # Torch would drop the tangent.
        if getattr(forward_ad, "_current_level", -1) >= 0 and arguments[0].is_floating_point():
            raise NotImplementedError("kgdgl's kernels have no forward-mode derivative.")
        if disabled is None and "torch._dynamo" in sys.modules:  # `disable` would import it
            disabled = torch.compiler.disable(function)
        return (disabled or function)(*arguments)

    return call


def refuse_second_order() -> None:
    """Raise if the backward pass that is running records a graph of its own."""
    if torch.is_grad_enabled():
        raise RuntimeError("kgdgl's kernels have no second derivative, so create_graph=True cannot be used.")


def differentiable(
    op: Any, *, setup: Callable[..., None], backward: Callable[..., Any], any_order: bool = False
) -> None:
    """Give an operator its derivative. Asking for the second raises, unless `backward` has `any_order`."""

    def derivative(ctx: Any, *grads: Any) -> Any:
        if not any_order:
            refuse_second_order()
        return backward(ctx, *grads)

    class Eager(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *arguments: Any) -> Any:
            setup(ctx, arguments, output := bare(*arguments))
            return output

        @staticmethod
        def backward(ctx: Any, *grads: Any) -> Any:
            return tuple(None if isinstance(part, list) else part for part in derivative(ctx, *grads))

    bare = op.direct
    op.direct = lambda *arguments: (Eager.apply if torch.is_grad_enabled() else bare)(*arguments)
    torch.library.register_autograd(op.dispatched, derivative, setup_context=setup, lib=_LIBRARY)
