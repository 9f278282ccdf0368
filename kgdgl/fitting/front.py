"""The class that users hold. It keeps a fitted model, and passes questions on to its predictor."""

import copy
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Self, cast

import torch
from torch import nn

from kgdgl.answers.predictor import Predictor
from kgdgl.errors import InputError
from kgdgl.fitting.job import Fitted, Job, RunRecord
from kgdgl.fitting.own_parts import parts_for
from kgdgl.ops.isolation import isolated
from kgdgl.store.folder import claim
from kgdgl.store.saved import Saved
from kgdgl.training.machine import resolve_device
from kgdgl.training.run import Destination
from kgdgl.training.run_options import TrainingOptions

if TYPE_CHECKING:
    import dgl
    import numpy as np
    import pandas as pd

    from kgdgl.fitting.course import Data
    from kgdgl.fitting.trainer import Trained, Trainer

_OF_A_RUN = {"out", "resume", "overwrite", "init_from", "callbacks", "tensorboard"}


@dataclass
class _Weights:
    """Whether the module has been handed out. Fronts that share weights share this."""

    lent: bool = False


class Front[O: TrainingOptions, P: Predictor]:
    """A subclass names its `job`, writes `fit`, and lists the predictor's methods as `forwarded`."""

    job: Job[O, P]

    def __init__(self, **options: Any) -> None:
        for name in sorted(options.keys() & _OF_A_RUN):
            raise InputError(f"{name} is not an option of the model. Give it to fit: fit(..., {name}=...).")
        given = self.job.options.build(options)
        self._keywords, self._record = options, RunRecord(given, given)
        self._predictor: P | None = None
        self._weights = _Weights()

    @classmethod
    def of(cls, fitted: Fitted[O, P], device: str) -> Self:
        """A front for a model whose weights are on `device`."""
        front = cls(**fitted.record.given.changed() | {"device": device})
        front._predictor, front._record = fitted.predictor, fitted.record
        return front

    @property
    def kind(self) -> str:
        """The name on the command line and in model.json."""
        return self.job.kind

    @property
    def options(self) -> O:
        """As given; after `fit`, with all that was worked out from the data."""
        return self._record.options

    @property
    def metrics(self) -> dict[str, Any]:
        """The figures on held-out data, beside a baseline's."""
        return self._record.metrics

    @property
    def history(self) -> list[dict[str, Any]]:
        """The step, the epoch, the loss and the validation figures at each validation."""
        return self._record.history

    @property
    def summary(self) -> dict[str, Any]:
        """What was read."""
        return self._record.summary

    @property
    def device(self) -> torch.device:
        return next(self._predictor.module.parameters()).device if self._predictor else torch.device("cpu")

    @property
    def module(self) -> nn.Module:
        """The torch module. Its weights may change from now on, so each query starts from them afresh."""
        module = self._trained().module
        self._weights.lent = True
        return module

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a folder that `kgdgl.load` opens. It needs none of the training files."""
        self._trained()
        with claim(path, reuse=overwrite) as folder:
            self._ask(lambda predictor: self.job.write(folder, Fitted(predictor, self._record)))

    def breakdown(self) -> "pd.DataFrame":
        """The metrics by relation, popularity or class."""
        return self._ask(lambda predictor: predictor.breakdown())

    def sample_answers(self) -> "pd.DataFrame":
        """A few answers for a person to read."""
        return self._ask(lambda predictor: predictor.sample_answers())

    def embeddings(self) -> "tuple[pd.DataFrame, np.ndarray]":
        """The names, and a float32 vector for each."""
        return self._ask(lambda predictor: predictor.embeddings())

    def to_dgl(self) -> "dgl.DGLGraph":
        """The model's graph, as a new heterograph. Each node has its "embedding", and its "row" of those."""
        return self._trained().model_graph().with_vectors(self.embeddings()[1])

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> list[Path]:
        """Write `embeddings()` as .parquet, .npz, .npy, .tsv or a TensorBoard folder. Returns the files."""
        from kgdgl.report.embeddings import export_embeddings

        return export_embeddings(*self.embeddings(), Path(path).expanduser(), overwrite)

    def split(self) -> "dict[str, pd.DataFrame]":
        """The rows of "train", "valid" and "test", where the model has such a part."""
        return self._trained().split()

    def export_split(self, folder: str | os.PathLike[str], overwrite: bool = False) -> list[Path]:
        """Write `split()` as train.txt, valid.txt and test.txt. Returns the files."""
        from kgdgl.report.split_files import export_split

        return export_split(self.split(), Path(folder).expanduser(), overwrite)

    def _fit[D: Data](
        self,
        read: Callable[[O, P | None], D],
        train: "Callable[[D, O, Trainer[O, P]], Trained[O, P]]",
        destination: Destination,
        init_from: Any,
    ) -> Self:
        """Only a fit that succeeds replaces what this object holds."""
        from kgdgl.fitting.course import fit

        with isolated():
            earlier = None if init_from is None else self._earlier(init_from)
            self._predictor, self._record = fit(self.job, self._keywords, read, train, destination, earlier)
        self._weights = _Weights()
        return self

    def _beside(self, changed: Callable[[P], P]) -> Self:
        """Another front, for a predictor with the same weights."""
        front = copy.copy(self)
        front._predictor = self._ask(changed)
        return front

    def _earlier(self, source: Any) -> Fitted[O, P]:
        saved = None if isinstance(source, Front) else Saved(source)
        if (kind := source.kind if saved is None else saved.header.get("model")) != self.kind:
            raise InputError(f"--init-from must be a {self.kind} model, and this is a {kind} model.")
        if saved is None:
            return Fitted(source._trained(), source._record)
        return self.job.read(saved, resolve_device("cpu"), parts_for(saved, self._record.given))

    def _trained(self) -> P:
        """The predictor, for its names and facts. What depends on the weights goes through `_ask`."""
        if self._predictor is None:
            raise InputError(f"This {type(self).__name__} is not trained. Call fit, or kgdgl.load a model.")
        return self._predictor

    def _ask[R](self, question: Callable[[P], R]) -> R:
        predictor = self._trained()
        with isolated(), torch.no_grad():
            if self._weights.lent:
                predictor.module.eval()
                predictor = predictor.refreshed()
            answer = question(predictor)
        return cast(R, _in_isolation(answer)) if isinstance(answer, Iterator) else answer


def forwarded[P: Predictor, **A, R](
    method: Callable[Concatenate[P, A], R],
) -> Callable[Concatenate[Front[Any, P], A], R]:
    """A predictor's method as one of its front, with the same signature and docstring."""

    @functools.wraps(method)
    def call(front: Front[Any, P], /, *args: A.args, **kwargs: A.kwargs) -> R:
        return front._ask(lambda predictor: method(predictor, *args, **kwargs))

    return call


def _in_isolation(batches: Iterator[Any]) -> Iterator[Any]:
    while True:
        with isolated(), torch.no_grad():
            batch = next(batches, None)
        if batch is None:
            return
        yield batch
