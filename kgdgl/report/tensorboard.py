"""A run's curves and final figures as TensorBoard events."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kgdgl.errors import InputError
from kgdgl.training.callbacks import Report


class TensorBoard:
    """A callback. It writes nothing before the first report, so a run that is refused leaves no folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder, self._step = Path(folder).expanduser(), 0
        self._writer: Any = None
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise InputError("--tensorboard needs TensorBoard. Run: pip install tensorboard") from error
        self._open = SummaryWriter
        nearest = next(path for path in (self._folder, *self._folder.parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write to {nearest}. Give --tensorboard another folder.")

    def __call__(self, report: Report) -> None:
        # What an earlier run left from this step on is hidden, so that a resumed curve does not double back.
        self._writer = self._writer or self._open(str(self._folder), purge_step=report.step)
        self._step = report.step
        self._write(report.stage, {"loss": report.loss, **report.metrics})

    def conclude(self, metrics: Mapping[str, Any]) -> None:
        """Add the finished model's figures."""
        if self._writer and "split" in metrics:
            for split, figures in (metrics["split"], metrics), ("validation", metrics.get("valid", {})):
                self._write(f"final {split}", figures)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _write(self, group: str, figures: Mapping[str, Any]) -> None:
        for name, value in figures.items():
            if isinstance(value, float):
                self._writer.add_scalar(f"{group}/{name}", value, self._step)
        self._writer.flush()
