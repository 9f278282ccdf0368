"""The options that every model takes."""

from dataclasses import dataclass

from kgdgl.data.reading_options import ReadingOptions
from kgdgl.declaration import option


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(ReadingOptions):
    """How long, where and how to train."""

    preset: str = option("default", "Starting values for the other options.", choices=("default", "paper"))
    epochs: int | None = option(None, "Passes over the training data.", low=1)
    max_minutes: float | None = option(None, "Time budget; the schedule is fitted to it.", low=0.001)
    patience: int | None = option(None, "Stop after this many validations without a gain.", low=1)
    validate_every: int | None = option(None, "Epochs from one validation to the next.", low=1)
    batch_size: int | None = option(None, "Examples in a step, over all processes.", low=1)
    lr: float | None = option(None, "Peak learning rate.", low=1e-9)
    threads: int | None = option(None, "CPU threads.", low=1, high=1024)
    device: str = option("auto", "auto, cpu, cuda or cuda:N.")
    shard: bool = option(False, "Under torchrun, split large tables and their optimiser over the processes.")
    checkpoint_seconds: float = option(120.0, "Longest time between checkpoints.", low=0)

    def idle(self) -> set[str]:
        return super().idle() | {"checkpoint_seconds"} | (set() if self.shard else {"shard"})


#: Options that say how a run is carried out, not what it computes; they may change when it resumes.
MACHINE_OPTIONS = ("threads", "device", "shard", "checkpoint_seconds")
