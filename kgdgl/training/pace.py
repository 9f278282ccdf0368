"""Everything in a run that depends on the clock."""

import time

_LOOK_SECONDS = 0.2
_MEMORY_SECONDS = 5.0
#: Training time for each second of validation, and of writing checkpoints.
VALIDATION_RATIO, _CHECKPOINT_RATIO = 9, 30


class Pace:
    """Measures a run's speed, and turns it into steps. `deadline` is on `time.monotonic`'s clock."""

    def __init__(self, deadline: float | None) -> None:
        self.deadline = deadline
        self.step_seconds = 0.0
        self.validation_seconds: float | None = None
        self.stride = 1
        self._trained = 0.0
        self._checkpoint_seconds = 0.0
        self._checkpointed = time.monotonic()

    def stepped(self, steps: int, seconds: float) -> None:
        # A running mean that soon forgets the slow first steps, then follows the last few seconds.
        weight = seconds / (seconds + min(self._trained / 4, _MEMORY_SECONDS))
        self.step_seconds += weight * (seconds / steps - self.step_seconds)
        self._trained += seconds
        self.stride = max(1, min(2 * self.stride, int(_LOOK_SECONDS / self.step_seconds)))

    def validation_steps(self, unmeasured: float) -> float:
        """What a validation costs in steps."""
        return unmeasured if self.validation_seconds is None else self.validation_seconds / self.step_seconds

    def steps_left(self, reserved: float) -> int:
        """How many more steps fit, with their validations, if the time of `reserved` steps is kept back."""
        assert self.deadline is not None
        left = self.deadline - time.monotonic()
        kept = reserved * self.step_seconds
        if self.validation_seconds is None:  # a mere estimate, after a slow first step, must not end the run
            kept = min(kept, (left + self._trained) / 2)
        steps = (left - kept) / self.step_seconds
        return max(0, int(steps * VALIDATION_RATIO / (VALIDATION_RATIO + 1)))

    def checkpoint_due(self, epoch_ended: bool, interval: float) -> bool:
        """After each epoch, if that is cheap, and at least every `interval` seconds."""
        waited = time.monotonic() - self._checkpointed
        return waited >= interval or (epoch_ended and waited >= _CHECKPOINT_RATIO * self._checkpoint_seconds)

    def checkpointed(self, seconds: float) -> None:
        self._checkpoint_seconds, self._checkpointed = seconds, time.monotonic()
