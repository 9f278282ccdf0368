"""How a model holds and calls a user's decoder, loss or composition."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.ops.generators import generator_scope, seed_generators
from kgdgl.ops.own_draws import OwnDraws
from kgdgl.own import Own


class OwnPart(nn.Module):
    """`part` is the user's object. Any weights that it has are trained and saved with the model's."""

    #: The option that gives it.
    option: ClassVar[str]

    def __init__(self, part: Any) -> None:
        super().__init__()
        self.part = part

    def _called(self, function: Callable[..., Any], *inputs: Tensor) -> Any:
        """Without autocast, which complex numbers and FFTs refuse, and with the fit's random numbers."""
        with torch.autocast(inputs[0].device.type, enabled=False), OwnDraws():
            return function(*inputs)

    def _checked(self, result: Any, *shapes: tuple[int, ...]) -> Tensor:
        if not isinstance(result, Tensor) or result.shape not in shapes or not result.is_floating_point():
            found = f"{list(result.shape)} of {result.dtype}" if isinstance(result, Tensor) else repr(result)
            wanted = " or ".join(str(list(shape)) for shape in shapes)
            raise InputError(f"The {self.option} must give a float tensor of shape {wanted}, not {found}.")
        return result


class VectorPart(OwnPart):
    """A part that answers depend on, and that reads vectors of `dim` values."""

    def __init__(self, part: Any, dim: int) -> None:
        super().__init__(part)
        self.dim = dim

    def _results(self, first: Tensor, second: Tensor, third: Tensor) -> Tensor:
        """All that the part makes of three [n, dim] inputs, as one vector."""
        raise NotImplementedError

    @torch.no_grad()
    def try_out(self) -> Tensor:
        """Its results for fixed vectors, in evaluation mode. A lazy module gets its weights here."""
        vectors = torch.arange(3 * 5 * self.dim).mul(0.7).sin().view(3, 5, self.dim)
        given = vectors.clone()
        try:
            return self.eval()._results(*given)
        except RuntimeError as error:
            raise InputError(
                f"The {self.option} fails on vectors of {self.dim} values. If it was built for another "
                f"width, set dim or input_dim to that. The cause: {error}"
            ) from error
        finally:  # whatever else went wrong follows from this
            if not torch.equal(given, vectors):
                raise InputError(
                    f"The {self.option} changes its arguments in place, and the model still needs them. "
                    "Write x = x * y, not x *= y."
                ) from None

    def signature(self) -> Tensor:
        """What a saved model keeps, in place of code, to tell whether it is loaded with the same part."""
        with generator_scope():
            seed_generators(0)
            return copy.deepcopy(self).cpu().try_out()


def working_copy(own: Own) -> Any:
    """Each model, trial and layer trains a copy, so that none inherits another's weights."""
    part = copy.deepcopy(own.part)
    if not isinstance(part, nn.Module):
        return part
    for name, weight in part.state_dict(keep_vars=True).items():
        if not isinstance(weight, Tensor) or weight.is_complex():
            raise InputError(f"{own} cannot be saved: make its {name} a tensor of real numbers.")
    return part.cpu().float()


def own_parts[P: OwnPart](module: nn.Module, kind: type[P]) -> Iterator[tuple[str, P]]:
    """The parts of one kind within a module, with their names."""
    return ((name, inner) for name, inner in module.named_modules() if isinstance(inner, kind))
