"""Opening a saved model of any kind."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

import kgdgl
from kgdgl.store.model import Saved

_CLASSES = {
    "compgcn": "CompGCN",
    "kgcn": "KGCN",
    "kgnn-ls": "KGNNLS",
    "node-classifier": "NodeClassifier",
    "graph-classifier": "GraphClassifier",
}
_RANDOM_FILLS = {"normal_", "uniform_", "kaiming_uniform_"}


def load(path: str | os.PathLike[str], device: str = "auto") -> Any:
    """The model saved in a folder, ready for queries. Its weights are mapped, not read."""
    saved = Saved(path)
    kind = saved.header.get("model")
    if not isinstance(kind, str) or kind not in _CLASSES:
        raise saved.damaged(f"{kind!r} is not a kind of model")
    return getattr(kgdgl, _CLASSES[kind]).from_saved(saved, device)


class Uninitialised(TorchFunctionMode):
    """Skips random initialisation, which would touch every page of weights that are about to be replaced."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in _RANDOM_FILLS:
            return args[0] if args else kwargs["tensor"]
        return (torch.empty if func in (torch.randn, torch.rand) else func)(*args, **kwargs)
