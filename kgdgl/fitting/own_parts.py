"""Saving and loading a model that has parts of the user's. The folder holds their weights, never code."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from kgdgl.declaration import Options
from kgdgl.errors import InputError
from kgdgl.nn.own_part import VectorPart, own_parts
from kgdgl.own import Own
from kgdgl.store.saved import Saved

_TOLERANCE = 1e-3  # as a share of the largest result: far above rounding on another machine


def own_options(options: Options) -> dict[str, Own]:
    return {name: value for name, value in vars(options).items() if isinstance(value, Own)}


def signatures(module: nn.Module) -> dict[str, Tensor]:
    """What each part makes of fixed vectors, with its trained weights."""
    return {f"signature.{name}": part.signature() for name, part in own_parts(module, VectorPart)}


def supplied(saved: Saved, parts: Mapping[str, Any]) -> dict[str, Own]:
    """The saved model's own options, with the user's objects. Answers need no loss."""
    described = saved.header.get("own", {})
    if not isinstance(described, dict):
        raise saved.damaged("its list of the user's own parts is not one")
    for name in parts.keys() - described.keys():
        raise InputError(f"{saved.path} was not trained with a {name} of your own. Leave out {name}=.")
    if missing := sorted(described.keys() - parts.keys() - {"loss"}):
        own = " and ".join(f"a {name} of your own, {described[name]}," for name in missing)
        raise InputError(
            f"{saved.path} was trained with {own} whose code it does not hold. Open it in Python with the "
            f"same: kgdgl.load(path, {', '.join(f'{name}=...' for name in missing)})."
        )
    for name in (name for name, part in parts.items() if not callable(part)):
        raise InputError(f"{name} must be the object that trained the model, not {parts[name]!r}.")
    return {name: Own(str(text)) for name, text in described.items()} | {
        name: Own.of(part, name) for name, part in parts.items()
    }


def parts_for(saved: Saved, options: Options) -> dict[str, Any]:
    """Those of the objects among a run's options that a saved model has a place for."""
    described = saved.header.get("own")
    return {
        name: own.part
        for name, own in own_options(options).items()
        if isinstance(described, dict) and name in described and own.part is not None
    }


def check_signatures(saved: Saved, module: nn.Module, own: Mapping[str, Own]) -> None:
    for name, part in own_parts(module, VectorPart):
        now, then = part.signature(), saved.tensor(f"signature.{name}", None)
        slack = _TOLERANCE * float(then.nan_to_num(0, 0, 0).abs().max())
        if now.shape != then.shape or not torch.allclose(now, then, rtol=0, atol=slack, equal_nan=True):
            raise misfit(saved, {part.option: own[part.option]}, "it computes something else")


def misfit(saved: Saved, own: Mapping[str, Own], cause: str) -> InputError:
    then, now = (
        " and ".join(f"the {name} {texts[name]}" for name in own) for texts in (saved.header["own"], own)
    )
    return InputError(
        f"{saved.path} was trained with {then}, and {now} that you gave differs: {cause}. "
        "Give one with the same code and settings."
    )


def require_objects(options: Options) -> None:
    """Before training, for options that came from a saved model."""
    for name, own in own_options(options).items():
        if own.part is None:
            raise InputError(
                f"The earlier model was trained with a {name} of your own, {own}, whose code it does not "
                f"hold. Give it again as {name}=, or choose another {name}."
            )
