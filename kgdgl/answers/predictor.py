"""What a fit gives: an object that answers by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from kgdgl.errors import InputError
from kgdgl.store.saved import Contents

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from kgdgl.answers.dgl_graph import ModelGraph

_RANDOM_FILLS = {"normal_", "uniform_", "kaiming_uniform_"}


class Predictor(ABC):
    """Weights, names and facts, and nothing of the run that made them.

    A predictor is a frozen dataclass. It builds each index on first use, and is safe in threads.
    """

    #: In evaluation mode.
    module: nn.Module

    @abstractmethod
    def refreshed(self) -> Self:
        """A predictor with the same names and facts, which keeps nothing computed from the weights."""

    @abstractmethod
    def contents(self) -> Contents:
        """What a saved model holds besides the weights."""

    @abstractmethod
    def breakdown(self) -> "pd.DataFrame":
        """The metrics by relation, popularity or class."""

    @abstractmethod
    def sample_answers(self) -> "pd.DataFrame":
        """A few answers for a person to read."""

    def split(self) -> "dict[str, pd.DataFrame]":
        """The rows that trained, validated and tested the model."""
        raise InputError("This model was saved without its split. Train it again to have that.")

    def embeddings(self) -> "tuple[pd.DataFrame, np.ndarray]":
        """The names, and a float32 vector for each."""
        raise InputError("This kind of model has no embeddings to give.")

    def model_graph(self) -> "ModelGraph":
        """The graph that answers rest on."""
        raise InputError("This kind of model keeps no graph.")


def unfilled[M: nn.Module](build: Callable[[], M]) -> M:
    """A module for saved weights to replace. Random initialisation would touch every page of its own."""
    with _Unfilled():
        return build().eval()


class _Unfilled(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = {name: value for name, value in (kwargs or {}).items() if name != "generator"}
        if getattr(func, "__name__", "") in _RANDOM_FILLS:
            return args[0] if args else kwargs["tensor"]
        return (torch.empty if func in (torch.randn, torch.rand) else func)(*args, **kwargs)
