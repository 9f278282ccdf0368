"""A user's object, such as a decoder, as the value of an option."""

import functools
import inspect
import numbers
from typing import Any, Self

from kgdgl.errors import InputError


class Own(str):
    """The object's description, such as "MyDecoder(scale=2)", which is all that files and reports hold.

    `part` is the object; None in a model that was loaded without it.
    """

    part: Any

    def __new__(cls, description: str, part: Any = None) -> Self:
        own = super().__new__(cls, description)
        own.part = part
        return own

    @classmethod
    def of(cls, part: Any, option: str) -> Self:
        if isinstance(part, type):
            raise InputError(f"The option {option} takes an object, not a class: give {part.__name__}().")
        return cls(_described(part), part)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def _described(part: Any) -> str:
    """Its name, its public settings that are numbers or text, and those of any torch modules in it."""
    settings: dict[Any, Any]
    if isinstance(part, functools.partial):
        settings, part = dict(enumerate(part.args)) | part.keywords, part.func
    elif inspect.isfunction(part):
        settings = dict(inspect.getclosurevars(part).nonlocals)
    else:
        settings = dict(getattr(getattr(part, "__self__", part), "__dict__", {}))
    shown = [
        f"{name}={value}"
        for name, value in settings.items()
        if _is_plain(value) and name != "training" and not str(name).startswith("_")
    ]
    if hasattr(part, "named_children"):
        shown += [f"{name}={_described(child)}" for name, child in part.named_children()]
    return f"{getattr(part, '__name__', type(part).__name__)}({', '.join(shown)})"


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, numbers.Real | str)
