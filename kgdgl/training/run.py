"""One call of `fit`: its machine, its clock, its folder, and the checkpoint kept there."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from kgdgl.errors import InputError
from kgdgl.store.folder import Folder, claim
from kgdgl.store.manifest import CHECKPOINT, MODEL, read_manifest, unchecked_facts
from kgdgl.training.callbacks import Callback, checked_callbacks
from kgdgl.training.machine import borrowed, training_device
from kgdgl.training.processes import Ranks
from kgdgl.training.run_options import TrainingOptions
from kgdgl.training.signals import delivering_signals


@dataclass(frozen=True)
class Destination:
    """Where a run saves its checkpoints and its model, what to do if something is there, and who watches."""

    out: str | os.PathLike[str] | None = None
    resume: bool = False
    overwrite: bool = False
    callbacks: Callback | Iterable[Callback] | None = None
    tensorboard: str | os.PathLike[str] | None = None


class Run:
    """`notes` is all that a checkpoint holds besides `files`; every process has the same notes."""

    def __init__(self, device: torch.device, ranks: Ranks, destination: Destination) -> None:
        self.device, self.ranks, self.destination = device, ranks, destination
        self.folder: Folder | None = None
        self.notes: dict[str, Any] = {
            "request": {},
            "trials": [],
            "position": None,
            "stages": {},
            "seconds": 0.0,
        }
        self.files: dict[str, Path] = {}
        self.callbacks = checked_callbacks(destination.callbacks)
        #: The validations of the stages that have ended, and whether a callback ended the last one.
        self.history: list[dict[str, Any]] = []
        self.is_stopped = False
        self._started = time.monotonic()

    @property
    def is_kept(self) -> bool:
        return self.destination.out is not None

    @property
    def seconds(self) -> float:
        """Time spent, before any interruption too."""
        return time.monotonic() - self._started

    @property
    def began_in_format_1(self) -> bool:
        """Whether the run is resumed from a checkpoint of that format, and so must choose as it did."""
        return bool(self.notes["request"].get("format") == 1)

    def deadline(self, minutes: float | None) -> float | None:
        return None if minutes is None else self._started + 60 * minutes

    def format_1_fingerprint(self) -> str | None:
        """The fingerprint of the data of the run to resume, if that run began in format 1."""

        def fingerprint() -> str | None:
            assert self.folder
            facts = unchecked_facts(self.folder.path, CHECKPOINT) or unchecked_facts(self.folder.path, MODEL)
            request = {"format": facts.get("format"), **facts.get("request", {})}
            return request.get("data") if request["format"] == 1 else None

        return self.ranks.led(fingerprint) if self.destination.resume else None

    def begin(self, request: dict[str, Any], format_1: dict[str, Any]) -> bool:
        """Pick up the checkpoint, if this run is to resume. False if the run has already finished.

        `request` holds all that decides the result: the model, a fingerprint of the data, and the options.
        `format_1` holds what a run of that format took for options that it left unset.
        """
        self.notes["request"] = request
        notes = self.ranks.led(lambda: self._earlier_notes(format_1))
        if notes is not None:
            self.notes = notes
            self._started -= max(0.0, notes["seconds"] - self.seconds)
        return notes is not None

    def position(self, stage: str) -> dict[str, Any] | None:
        """How far a stage had come at the last checkpoint. The first stage has no name."""
        return self.notes["stages"].get(stage) if stage else self.notes["position"]

    def note_position(self, stage: str, position: dict[str, Any]) -> None:
        (self.notes["stages"] if stage else self.notes)[stage or "position"] = position

    def checkpoint(self, files: dict[str, Path]) -> None:
        """Commit the notes and `files`. Afterwards `self.files` says where those lie."""
        self.files = files
        if self.is_kept and self.folder:
            self.files = self.folder.commit(CHECKPOINT, {**self.notes, "seconds": self.seconds}, files)

    def _earlier_notes(self, format_1: dict[str, Any]) -> dict[str, Any] | None:
        assert self.folder
        kind = next((kind for kind in (CHECKPOINT, MODEL) if self.folder.has(kind)), None)
        if kind is None or not self.destination.resume:
            return self.notes
        manifest = read_manifest(self.folder.path, kind)
        then = manifest.facts.get("request", {})
        implied = format_1 if manifest.facts["format"] == 1 else then.get("implied", {})
        now = {
            name: implied.get(name) if value is None else value
            for name, value in self.notes["request"].items()
        }
        if differences := _differences(implied | then, now):
            if self.destination.overwrite:
                return self.notes
            raise InputError(
                f"Cannot resume {self.folder.path}: its run had {'; '.join(differences)}. "
                "Repeat that run's command, or give --overwrite to start afresh."
            )
        if kind == MODEL:
            self.folder.remove(CHECKPOINT)  # a kill may have left some of its files
            return None
        self.files = manifest.files
        began_in = then.get("format", manifest.facts["format"])
        notes = {key: manifest.facts.get(key, blank) for key, blank in self.notes.items()}
        return notes | {"request": now | {"implied": implied, "format": began_in}}


@contextmanager
def started(options: TrainingOptions, destination: Destination) -> Iterator[Run]:
    """A run that holds its folder. Without `out` it has a temporary one, for the best weights."""
    if destination.resume and destination.out is None:
        raise InputError("To resume, give out: the folder of the interrupted run.")
    device = training_device(options.device)
    with (
        delivering_signals(),
        borrowed(device, options.threads),
        ExitStack() as stack,
    ):
        run = Run(device, Ranks.joined(device), destination)

        def open_folder() -> None:
            path = destination.out
            if path is None:
                path = stack.enter_context(tempfile.TemporaryDirectory(prefix="kgdgl-"))
            run.folder = stack.enter_context(claim(path, reuse=destination.resume or destination.overwrite))

        run.ranks.led(open_folder)
        yield run


def _differences(then: dict[str, Any], now: dict[str, Any]) -> list[str]:
    def shown(value: Any) -> str:
        return "unset" if value is None else str(list(value) if isinstance(value, tuple) else value)

    # An option that is newer than the earlier run makes no difference.
    return [
        "other data" if name == "data" else f"{name} {shown(then.get(name))}, not {shown(value)}"
        for name, value in now.items()
        if name in (then or now) and shown(then.get(name)) != shown(value)
    ]
