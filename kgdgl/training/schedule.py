"""The learning rate over a run whose length may change."""

from dataclasses import dataclass
from typing import Self

UNLIMITED = 2**62


@dataclass
class Schedule:
    """Flat until `decay_from`, then linear from `peak` to zero at `total`, which never passes `limit`."""

    total: int
    limit: int
    decay_from: int
    decays: bool
    peak: float = 1.0
    warmup: int = 0
    closing: bool = False

    @classmethod
    def of(cls, steps: int, decays: bool, warmup: int = 0) -> Self:
        return cls(steps, steps, steps // 2, decays, warmup=warmup)

    def rate(self, step: int) -> float:
        """The share of the peak learning rate at a step, counted from 0."""
        return self._decayed(step) * min(1.0, (step + 1) / (self.warmup + 1))

    def resize(self, step: int, total: int) -> None:
        """End at `total`, with no jump in the rate at `step`."""
        total = max(step, min(total, self.limit))
        if total == self.total:
            return
        if step < self.decay_from:
            self.decay_from = max(step, total // 2)
        else:
            self.peak, self.decay_from = self._decayed(step), step
        self.total = total

    def close(self, step: int) -> None:
        """Stop early. Much of a run's gain comes as the rate falls, so a short decay comes first."""
        end = step + (max(1, step // 4) if self.decays else 0)
        if end < self.total:
            self.peak, self.decay_from, self.closing = self._decayed(step), step, True
            self.limit = self.total = end

    def _decayed(self, step: int) -> float:
        if not self.decays or step <= self.decay_from:
            return self.peak
        return self.peak * (self.total - step) / (self.total - self.decay_from)
