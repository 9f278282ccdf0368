"""Standing a kernel of csrc/both, and the kernel of its gradients, in the place of a torch function.

The function is the reference, and autograd gives the reference's gradients. With its name, the kernels are

    name(arguments..., sizes..., outputs...)
    name_backward(arguments..., sizes..., outputs..., outputs' gradients..., arguments' gradients...)
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import Any, cast, get_args

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.registration import differentiable, operator

#: The sizes that a kernel takes, and the shapes of its outputs.
type Shapes = tuple[Sequence[int], Sequence[Sequence[int]]]
#: Checks the arguments' shapes.
type Layout = Callable[..., Shapes]


def fused[Function: Callable[..., Any]](
    layout: Layout,
    *,
    by: tuple[str, ...] = (),
    summed: tuple[str, ...] = (),
    kept: int = 0,
    dtypes: tuple[torch.dtype, ...] = (),
) -> Callable[[Function], Function]:
    """Arguments are given by position. Floats are computed in float32, or by the reference if one is float64.

    by: the arguments that have gradients. For those in `summed`, the kernel gives a term of the gradient for
    each of the first size. kept: how many more outputs the kernel has, for the pass back alone.
    dtypes: the outputs', unless all are float32.
    """

    def fuse(reference: Function) -> Function:
        name, signature = reference.__name__, inspect.signature(reference)
        shown = len(get_args(signature.return_annotation)) or 1
        kinds = {key: parameter.annotation for key, parameter in signature.parameters.items()}
        op = _forward(name, kinds, layout, dtypes or (torch.float32,) * (shown + kept))
        if by:
            _differentiate(op, name, kinds, layout, (shown, kept), {key: key in summed for key in by})

        @functools.wraps(reference)
        def call(*arguments: Any) -> Any:
            double = any(isinstance(value, Tensor) and value.dtype is torch.float64 for value in arguments)
            dtype = torch.float64 if double else torch.float32
            plain = [_plain(value, dtype) if isinstance(value, Tensor) else value for value in arguments]
            if double or kernel_for(name, plain[0]) is None:
                return reference(*plain)
            out = op(*plain)
            return out if not kept else out[0] if shown == 1 else out[:shown]

        return cast(Function, call)

    return fuse


def _plain(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if tensor.dtype is not dtype and tensor.is_floating_point():
        tensor = tensor.to(dtype)
    return tensor.contiguous()


def _forward(name: str, kinds: dict[str, Any], layout: Layout, dtypes: tuple[torch.dtype, ...]) -> Any:
    def allocated(arguments: tuple[Any, ...], kernel: Callable[..., None] | None = None) -> Any:
        sizes, shapes = layout(*arguments)
        outputs = [
            arguments[0].new_empty(shape, dtype=dtype) for shape, dtype in zip(shapes, dtypes, strict=True)
        ]
        if kernel:
            kernel(*arguments, *sizes, *outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def forward(*arguments: Any) -> Any:
        return allocated(arguments, _kernel(name, arguments[0]))

    returns = Tensor if len(dtypes) == 1 else GenericAlias(tuple, (Tensor,) * len(dtypes))
    return _registered(forward, lambda *arguments: allocated(arguments), name, kinds, returns)


def _differentiate(
    op: Any,
    name: str,
    kinds: dict[str, Any],
    layout: Layout,
    outputs: tuple[int, int],
    summed: dict[str, bool],
) -> None:
    (shown, kept), count = outputs, len(kinds)
    places = {list(kinds).index(key): is_summed for key, is_summed in summed.items()}

    def empty(*arguments: Any) -> list[Tensor]:
        sizes, wanted = arguments[-2:]
        return [
            arguments[place].new_empty((*sizes[: places[place]], *arguments[place].shape)) for place in wanted
        ]

    def gradients(*arguments: Any) -> list[Tensor]:
        found = dict(zip(arguments[-1], empty(*arguments), strict=True))
        kernel = _kernel(f"{name}_backward", arguments[0])
        kernel(*arguments[:count], *arguments[-2], *arguments[count:-2], *map(found.get, places))
        return list(found.values())

    more = {f"out{number}": Tensor for number in range(shown + kept)}
    slopes = {f"slope{number}": Tensor | None for number in range(shown)}
    last = {"sizes": list[int], "wanted": list[int]}
    by_kernel = _registered(gradients, empty, f"{name}_backward", kinds | more | slopes | last, list[Tensor])

    def setup(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        results = (output,) if isinstance(output, Tensor) else output
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*results[shown:])
        ctx.numbers = [None if isinstance(value, Tensor) else value for value in inputs]
        ctx.save_for_backward(*(value if isinstance(value, Tensor) else None for value in inputs), *results)

    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        if all(grad is None for grad in grads):
            return (None,) * count
        saved, wanted = ctx.saved_tensors, [place for place in places if ctx.needs_input_grad[place]]
        inputs = [
            number if tensor is None else tensor for tensor, number in zip(saved, ctx.numbers, strict=False)
        ]
        given = [None if grad is None else grad.contiguous() for grad in grads[:shown]]
        parts = by_kernel(*inputs, *saved[count:], *given, list(layout(*inputs)[0]), wanted)
        found = {
            place: part.sum(0) if places[place] else part for place, part in zip(wanted, parts, strict=True)
        }
        return tuple(map(found.get, range(count)))

    differentiable(op, setup=setup, backward=backward)


def _kernel(name: str, like: Tensor) -> Callable[..., None]:
    kernel = kernel_for(name, like)
    assert kernel is not None
    return kernel


def _registered(function: Any, fake: Any, name: str, kinds: dict[str, Any], returns: Any) -> Any:
    by_position = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(key, by_position, annotation=kind) for key, kind in kinds.items()]
    function.__name__, function.__signature__ = name, inspect.Signature(parameters, return_annotation=returns)
    return operator(fake=fake)(function)
