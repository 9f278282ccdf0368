"""Short runs beside the main one: to choose an option, or to cross-validate."""

import time
from collections.abc import Callable
from typing import Any

from torch import nn

from kgdgl.training.loop import Plan, train
from kgdgl.training.objective import Objective
from kgdgl.training.run import Run
from kgdgl.training.run_options import TrainingOptions


class Trials:
    """Results go into the checkpoint in the order asked for, so a resumed run replays them at no cost."""

    def __init__(self, run: Run, objective: Callable[[Any, Any], Objective]) -> None:
        self._run, self._objective = run, objective
        self._count = 0

    @property
    def were_skipped(self) -> bool:
        """Whether the run is resumed, and had begun its main training without trials."""
        return self._run.notes["position"] is not None and not self._run.notes["trials"]

    @property
    def began_in_format_1(self) -> bool:
        return self._run.began_in_format_1

    def score(self, data: Any, options: TrainingOptions, *, epochs: float, share: float) -> float:
        """The best validation figure of a new model; -inf if it diverges or there is no validation data.

        Under a time budget, a trial takes about `share` of it at most. To be compared fairly, it then takes
        no more steps than the last trial with the same `epochs`, `share` and batch size did.
        """
        best = self._remembered(data, options, epochs, share, None)
        return float("-inf") if best is None else best

    def measure(
        self, data: Any, options: TrainingOptions, measure: Callable[[nn.Module], Any], *, share: float
    ) -> Any:
        """Train a new model for `options.epochs`, and give `measure` of its best weights, as JSON types."""
        return self._remembered(data, options, options.epochs, share, measure)

    def _remembered(
        self,
        data: Any,
        options: TrainingOptions,
        epochs: float | None,
        share: float,
        measure: Callable[[nn.Module], Any] | None,
    ) -> Any:
        done, size = self._run.notes["trials"], [epochs, share, options.batch_size]
        self._count += 1
        if self._count > len(done):
            alike = [trial["steps"] for trial in done if trial["size"] == size and not measure]
            plan = self._plan(options, epochs, share, alike[-1] if alike else None)
            objective = self._objective(data, options)
            end = train(objective, plan, self._run)
            result = self._run.ranks.led(lambda: measure(objective.module)) if measure else end.best
            cut_short = plan.deadline is not None and not end.diverged and not end.schedule.closing
            done.append({"size": size, "steps": end.step if cut_short else plan.steps, "result": result})
            self._run.checkpoint(self._run.files)
        return done[self._count - 1]["result"]

    def _plan(self, options: TrainingOptions, epochs: float | None, share: float, steps: int | None) -> Plan:
        assert options.batch_size
        deadline = self._run.deadline(options.max_minutes)
        if deadline is not None and options.max_minutes:
            slack = 1.5 if steps else 1.0
            deadline = min(deadline, time.monotonic() + 60 * options.max_minutes * share * slack)
        return Plan(
            batch_size=options.batch_size,
            seed=options.seed,
            epochs=epochs,
            steps=steps,
            deadline=deadline,
            patience=options.patience,
            is_trial=True,
            title=f"Trial {self._count}",
        )
