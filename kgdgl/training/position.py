"""How far a run has come. A checkpoint holds this beside the tensors."""

from dataclasses import dataclass, field
from typing import Any, Self

from kgdgl.training.schedule import Schedule


@dataclass
class Position:
    schedule: Schedule
    step: int = 0
    #: The step of the last validation, and the sum of the losses since.
    validated: int = 0
    loss_sum: float = 0.0
    #: The step whose weights are kept, its validation figure, and the validations since without a gain.
    best_step: int = 0
    best: float | None = None
    stale: int = 0
    diverged: bool = False
    stopped: bool = False
    history: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, "schedule": Schedule(**fields["schedule"])})

    @property
    def finished(self) -> bool:
        return self.diverged or self.stopped or self.step >= self.schedule.total

    def judge(self, score: float | None) -> bool:
        """Note a validation figure, and say whether to keep these weights. Of equals, the latest are kept."""
        gained = score is None or self.best is None or score > self.best
        self.validated, self.stale = self.step, 0 if gained else self.stale + 1
        if gained or score == self.best:
            self.best, self.best_step = score, self.step
        return self.best_step == self.step
