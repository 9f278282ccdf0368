"""How an option is declared and checked. The keyword, the flag and the config key all come from it."""

import dataclasses
import math
import numbers
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from kgdgl.errors import InputError, suggestion
from kgdgl.own import Own

MAX_DIM = 8192
_KINDS: dict[type, tuple[type, str]] = {
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    bool: (bool, "true or false"),
    str: (str, "text"),
}


def option(
    default: Any,
    help: str,
    *,
    choices: tuple[str, ...] = (),
    low: float | None = None,
    high: float | None = None,
    own: bool = False,
) -> Any:
    """A dataclass field with its help text and inclusive bounds. A default of None means "from the data".

    own: whether the library also takes a user's object, which becomes an `Own`.
    """
    return dataclasses.field(
        default=default, metadata={"help": help, "choices": choices, "low": low, "high": high, "own": own}
    )


@dataclass(frozen=True)
class Declared:
    """One option. `kind` is int, float, bool or str; `many` marks a tuple of them."""

    name: str
    kind: type
    many: bool
    default: Any
    help: str
    choices: tuple[str, ...]
    low: float | None
    high: float | None
    own: bool

    def checked(self, value: Any) -> Any:
        """`value` as the option's own type."""
        if value is None and self.default is None:
            return None
        if self.own and (isinstance(value, Own) or callable(value)):
            return value if isinstance(value, Own) else Own.of(value, self.name)
        if self.many:
            return tuple(map(self._checked_one, value if isinstance(value, list | tuple) else [value]))
        return self._checked_one(value)

    def _checked_one(self, value: Any) -> Any:
        accepted, wanted = _KINDS[self.kind]
        if not isinstance(value, accepted) or isinstance(value, bool) != (self.kind is bool):
            raise self._refusal(wanted, value)
        value = self.kind(value)
        if self.choices:
            if value.lower() not in self.choices:
                raise self._refusal(f"one of {', '.join(self.choices)}", value)
            return value.lower()
        if self.kind is float and not math.isfinite(value):
            raise self._refusal("a finite number", value)
        if self.low is not None and value < self.low:
            raise self._refusal(f"at least {self.low}", value)
        if self.high is not None and value > self.high:
            raise self._refusal(f"at most {self.high}", value)
        return value

    def _refusal(self, wanted: str, value: Any) -> InputError:
        return InputError(f"The option {self.name} must be {wanted}, not {value!r}.")


def declared(options: type) -> tuple[Declared, ...]:
    """The options of a dataclass, in order."""
    found = []
    for field in dataclasses.fields(options):
        kind = (typing.get_args(field.type) or (field.type,))[0]
        many = typing.get_origin(field.type) is tuple
        found.append(Declared(field.name, typing.cast(type, kind), many, field.default, **field.metadata))
    return tuple(found)


@dataclass(frozen=True, kw_only=True)
class Options:
    """A frozen set of options that checks itself."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    def __post_init__(self) -> None:
        for entry in declared(type(self)):
            object.__setattr__(self, entry.name, entry.checked(getattr(self, entry.name)))

    @classmethod
    def build(cls, given: Mapping[str, Any]) -> Self:
        """Options from a user's keywords. They override those of `given["preset"]`, if there is one."""
        names = [entry.name for entry in declared(cls)]
        for name in given:
            if name not in names:
                raise InputError(f"There is no option {name!r}.{suggestion(name, names)}")
        return cls(**{**cls.presets.get(str(given.get("preset")).lower(), {}), **given})

    def changed(self) -> dict[str, Any]:
        """The keywords that build these options."""
        plain = vars(self.build({"preset": preset} if (preset := vars(self).get("preset")) else {}))
        usual = vars(type(self)())
        return {name: value for name, value in vars(self).items() if not value == plain[name] == usual[name]}

    def idle(self) -> set[str]:
        """The options that have no effect, given the others."""
        return set()

    def filled(self, **defaults: Any) -> Self:
        """A copy in which each of the named options that is still None takes the given value."""
        return dataclasses.replace(
            self, **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )
