"""What all five models share: options, the course of `fit`, saving and loading."""

import dataclasses
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, cast

import torch
from torch import nn

from kgdgl.answers.predictor import unfilled
from kgdgl.errors import InputError
from kgdgl.store.folder import claim
from kgdgl.store.model import Contents, Saved, write_model
from kgdgl.training.machine import resolve_device
from kgdgl.training.run import Destination
from kgdgl.training.run_options import TrainingOptions

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from kgdgl.training.memory import Need
    from kgdgl.training.objective import Objective
    from kgdgl.training.trials import Trials

_SAMPLED_VALUES = 61
OptionsT = TypeVar("OptionsT", bound=TrainingOptions)
DataT = TypeVar("DataT")
ModuleT = TypeVar("ModuleT", bound=nn.Module)


class _Unset:
    def __get__(self, task: "Task | None", owner: type) -> Self:
        if task is None:
            return self
        raise _untrained(owner)


#: The class's value for an attribute that fitting or loading sets. Reading it before then raises.
UNTRAINED: Any = _Unset()


class Task(ABC, Generic[OptionsT, DataT, ModuleT]):
    """A model that is fitted, saved and queried by name. A subclass supplies the hooks below.

    Fitting calls `_adopt`, `_memory`, `_tune`, `_build`, `_objective`, `_refresh` and `_measure`, in that
    order, on a new instance; saving calls `_contents`; loading calls `_restore` and `_build`.
    """

    #: The name on the command line and in model.json.
    kind: ClassVar[str]
    options_type: ClassVar[type[TrainingOptions]]
    #: The name of the figure that `Objective.validate` gives.
    validation_metric: ClassVar[str]
    #: Options that `init_from` takes from the earlier model, unless given: sizes and tuned values.
    inherited: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **options: Any) -> None:
        self._given: Any = self.options_type.build(options)
        self._keywords = frozenset(options)
        #: As given; after `fit`, with all that was worked out from the data.
        self.options = cast(OptionsT, self._given)
        self.device = torch.device("cpu")
        self.metrics: dict[str, Any] = {}
        #: The loss and the validation figure at each validation.
        self.history: list[dict[str, Any]] = []
        self.summary: dict[str, Any] = {}
        self._request: dict[str, Any] = {}
        self._module: ModuleT | None = None
        self._version = 0
        # Rows that only the models before this one trained on. Its weights started from theirs.
        self._learnt: torch.Tensor | None = None

    @property
    def module(self) -> ModuleT:
        """The torch module."""
        if self._module is None:
            raise _untrained(type(self))
        return self._module

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a folder that `kgdgl.load` opens. It needs none of the training files."""
        self._ready()
        with claim(path, reuse=overwrite) as folder:
            write_model(folder, self._header(), self.module, self._all_contents())

    def embeddings(self) -> "tuple[pd.DataFrame, np.ndarray]":
        """The names, and a float32 vector for each."""
        raise InputError(f"A {self.kind} model has no embeddings to give.")

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> list[Path]:
        """Write `embeddings()` as .parquet, .npz, .npy, .tsv or a TensorBoard folder. Returns the files."""
        from kgdgl.report.export import export_embeddings

        return export_embeddings(*self.embeddings(), Path(path).expanduser(), overwrite)

    @classmethod
    @torch.inference_mode(False)  # weights made under inference mode would not count their changes
    def from_saved(cls, saved: Saved, device: str) -> Self:
        """The model in an open folder; `kgdgl.load` is the usual way here."""
        task, header = cls(), saved.header
        task.device = resolve_device(device)
        try:
            task._given = dataclasses.replace(cls.options_type.build(header["given"]), device=str(device))
            task.options = cls.options_type.build(header["options"])  # type: ignore[assignment]
            task.metrics, task.history = dict(header["metrics"]), list(header["history"])
            task.summary, task._request = dict(header["summary"]), dict(header["request"])
            task._restore(saved)
            if "learnt" in saved:
                task._learnt = saved.tensor("learnt", None, None, dtype=torch.int32)
            module = unfilled(lambda: task._build(task.options))
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError, AssertionError) as error:
            if "is damaged" in str(error):
                raise
            raise saved.damaged(f"its parts do not fit together ({error!r})") from error
        saved.attach(module)
        task._install(module.to(task.device).eval())
        return task

    def _fit(
        self, read: Callable[[OptionsT], DataT], destination: Destination, init_from: Any = None
    ) -> Self:
        """All of `fit`. `read` gives the data, which has a `fingerprint` and a `summary`."""
        from kgdgl.fitting.old_course import fitted

        # Only a fit that succeeds replaces what this object holds, and nothing cached survives it.
        self.__dict__ = fitted(self, read, destination, init_from).__dict__
        return self

    def _ready(self) -> None:
        """Call before answering: refreshes what derives from the weights, if the user has changed them."""
        self.module.eval()
        if self._version != _version_of(self.module):
            with torch.no_grad():
                self._refresh()
            self._install(self.module)

    def _install(self, module: ModuleT) -> None:
        self._module, self._version = module, _version_of(module)

    def _header(self) -> dict[str, Any]:
        return {
            "model": self.kind,
            "options": dataclasses.asdict(self.options),
            "metrics": self.metrics,
            "summary": self.summary,
            "given": dataclasses.asdict(self._given),
            "request": self._request,
            "history": self.history,
        }

    def _all_contents(self) -> Contents:
        contents, learnt = self._contents(), {} if self._learnt is None else {"learnt": self._learnt}
        return dataclasses.replace(contents, tensors={**contents.tensors, **learnt})

    def _write_report(self, path: Path) -> None:
        from kgdgl.report.page import Page, write_report

        run = Page(
            title=type(self).__name__,
            options=dataclasses.asdict(self.options),
            summary=self.summary,
            metrics=self.metrics,
            history=self.history,
            monitored=self.validation_metric,
            breakdown=self.breakdown(),
            samples=self.sample_answers(),
        )
        write_report(path, run)

    @abstractmethod
    def _adopt(self, data: DataT, options: OptionsT) -> OptionsT:
        """Keep the names and facts that answers need. Return `options` filled, epochs and batch size too."""

    def _memory(self, data: DataT, options: OptionsT) -> "list[Need]":
        """The main parts of the memory that training will take."""
        return []

    def _tune(self, data: DataT, options: OptionsT, trials: "Trials") -> OptionsT:
        """`options` with what is still open chosen by trials."""
        return options

    @abstractmethod
    def _build(self, options: OptionsT) -> ModuleT:
        """A new module on the CPU, sized by what `_adopt` or `_restore` kept."""

    def _row_names(self) -> dict[str, Any]:
        """For `init_from`: the vocabulary of each weight that has a row for each name."""
        return {}

    def _unseen(self, data: DataT) -> tuple[DataT, torch.Tensor | None]:
        """For `init_from`: `data` with nothing held out that this model learnt, and the next `_learnt`."""
        return data, None

    @abstractmethod
    def _objective(self, data: DataT, module: ModuleT, options: OptionsT) -> "Objective":
        """What to train `module` on. It is on `self.device`."""

    def _refresh(self) -> None:
        """Compute from `self.module` whatever queries reuse, such as the encoded entities."""

    @abstractmethod
    def _measure(self, data: DataT) -> dict[str, Any]:
        """The metrics of the trained model."""

    @abstractmethod
    def _contents(self) -> Contents:
        """What `_adopt` and `_refresh` kept, to be saved."""

    @abstractmethod
    def _restore(self, saved: Saved) -> None:
        """Take back the `_contents`, trusting no id or shape. `self.options` and `self.device` are set."""

    @abstractmethod
    def breakdown(self) -> "pd.DataFrame":
        """The metrics by relation, popularity or class."""

    @abstractmethod
    def sample_answers(self) -> "pd.DataFrame":
        """A few answers for a person to read."""


def _untrained(task: type) -> InputError:
    return InputError(f"This {task.__name__} is not trained. Call fit, or kgdgl.load a model.")


def _version_of(module: nn.Module) -> int:
    return hash(
        tuple((weight._version, weight.data_ptr(), _sample(weight)) for weight in module.parameters())
    )


def _sample(weight: torch.Tensor) -> bytes:
    """Some values, since fused optimisers and writes through `.data` leave a tensor's version as it was."""
    values = weight.detach().flatten()
    return values[:: 1 + len(values) // _SAMPLED_VALUES].float().cpu().numpy().tobytes()
