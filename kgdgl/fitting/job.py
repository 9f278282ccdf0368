"""A kind of model, and a fitted one: its predictor beside the record of its run."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from kgdgl.answers.predictor import Predictor
from kgdgl.errors import InputError
from kgdgl.fitting.own_parts import check_signatures, misfit, own_options, signatures, supplied
from kgdgl.store.folder import Folder
from kgdgl.store.saved import Saved, write_model
from kgdgl.training.run_options import TrainingOptions


@dataclass(frozen=True)
class RunRecord[O: TrainingOptions]:
    """given: the options as the user set them; options: with all that was worked out from the data.

    request: what `--resume` compares. learnt: rows that only the models before this one trained on.
    """

    given: O
    options: O
    metrics: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)
    request: dict[str, Any] = field(default_factory=dict)
    learnt: Tensor | None = None


@dataclass(frozen=True)
class Fitted[O: TrainingOptions, P: Predictor]:
    predictor: P
    record: RunRecord[O]


@dataclass(frozen=True, kw_only=True)
class Job[O: TrainingOptions, P: Predictor]:
    #: The name on the command line and in model.json, and the name in a report.
    kind: str
    title: str
    options: type[O]
    #: The figure that validation gives, and the metric in which a model should beat its baselines.
    monitored: str
    headline: str
    #: Options whose worked-out values `init_from` keeps: sizes, and what was tuned.
    inherited: tuple[str, ...]
    #: The inverse of `Predictor.contents`, which trusts no id or shape.
    restore: Callable[[Saved, O, torch.device], P]
    #: What options that are now worked out meant to a run of format 1, which keeps them when it resumes.
    format_1: dict[str, Any] = field(default_factory=dict)

    def write(self, folder: Folder, fitted: Fitted[O, P], report: Path | None = None) -> None:
        record, contents = fitted.record, fitted.predictor.contents()
        learnt = {} if record.learnt is None else {"learnt": record.learnt}
        tensors = {**contents.tensors, **learnt, **signatures(fitted.predictor.module)}
        contents = dataclasses.replace(contents, tensors=tensors)
        header = {
            "model": self.kind,
            "options": dataclasses.asdict(record.options),
            "own": own_options(record.options),
            "metrics": record.metrics,
            "summary": record.summary,
            "given": dataclasses.asdict(record.given),
            "request": record.request,
            "history": record.history,
        }
        write_model(folder, header, fitted.predictor.module, contents, report)

    def read(self, saved: Saved, device: torch.device, parts: Mapping[str, Any] = {}) -> Fitted[O, P]:
        """The inverse of `write`. parts: the user's objects, by option."""
        own = supplied(saved, parts)
        needed = {name: own[name] for name in parts if name != "loss"}
        self.options.build(needed)
        try:
            fitted = self._read(saved, device, own)
        except InputError as error:
            if not needed:
                raise
            raise misfit(saved, needed, "it does not fit the saved weights") from error
        check_signatures(saved, fitted.predictor.module, own)
        return fitted

    def _read(self, saved: Saved, device: torch.device, own: Mapping[str, Any]) -> Fitted[O, P]:
        header = saved.header
        try:
            split = {"split_seed": header["options"]["seed"]} if header["format"] == 1 else {}
            record = RunRecord(
                self.options.build(header["given"] | split | own),
                self.options.build(header["options"] | split | own),
                dict(header["metrics"]),
                list(header["history"]),
                dict(header["summary"]),
                dict(header["request"]),
                saved.tensor("learnt", None, None, dtype=torch.int32) if "learnt" in saved else None,
            )
            return Fitted(self.restore(saved, record.options, device), record)
        except torch.OutOfMemoryError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError, AssertionError) as error:
            if "is damaged" in str(error):
                raise
            raise saved.damaged(f"its parts do not fit together ({error!r})") from error
