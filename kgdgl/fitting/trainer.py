"""What a job's `train` function trains with, and what it gives back."""

import dataclasses
import logging
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from kgdgl.answers.predictor import Predictor
from kgdgl.errors import InputError
from kgdgl.fitting.job import Fitted
from kgdgl.nn.table import split_tables, splitting
from kgdgl.ops.generators import seed_generators
from kgdgl.ops.own_draws import OwnDraws
from kgdgl.store.manifest import CHECKPOINT
from kgdgl.training.batches import derived_seed
from kgdgl.training.loop import Plan, train
from kgdgl.training.objective import Objective
from kgdgl.training.position import Position
from kgdgl.training.run import Run
from kgdgl.training.run_options import TrainingOptions

log = logging.getLogger("kgdgl")
# Kept back from a time budget, to draw the report and save.
_SAVING_SECONDS = 2.0


@dataclass(frozen=True)
class Trained[O: TrainingOptions, P: Predictor]:
    """options: all worked out. measured: gives the predictor and its metrics, on the first process alone."""

    options: O
    measured: Callable[[], tuple[P, dict[str, Any]]]
    learnt: Tensor | None = None


@dataclass(frozen=True)
class Trainer[O: TrainingOptions, P: Predictor]:
    """given: the options before any is worked out; earlier: the model to start from."""

    run: Run
    given: O
    earlier: Fitted[O, P] | None

    def scheduled(self, options: O) -> O:
        """Filled `options`, with a shorter and gentler default run for a model that is already trained."""
        if self.earlier is None:
            return options
        assert options.epochs and options.lr
        # The full rate shakes a trained model more than a short run can settle.
        epochs, lr = math.ceil(options.epochs / 5), float(f"{options.lr / 3:.3g}")
        return dataclasses.replace(options, epochs=self.given.epochs or epochs, lr=self.given.lr or lr)

    def budgeted(self, options: O) -> O:
        """A budget takes the place of the default number of epochs, but not of one that the user gave."""
        return dataclasses.replace(options, epochs=self.given.epochs) if options.max_minutes else options

    def built[M: nn.Module](self, build: Callable[[], M]) -> M:
        """A new module on the device, with weights that follow from the seed and tables split as asked."""
        seed_generators(derived_seed(self.given.seed, "weights"))
        ranks = self.run.ranks
        with OwnDraws(), splitting(ranks.rank, ranks.size) if self.given.shard else nullcontext():
            return build().to(self.run.device)

    def plan(self, options: O) -> Plan:
        """The main run under filled `options`."""
        assert options.batch_size
        deadline = self.run.deadline(options.max_minutes)
        return Plan(
            batch_size=options.batch_size,
            seed=options.seed,
            epochs=self.budgeted(options).epochs,
            deadline=deadline and deadline - _SAVING_SECONDS * self.run.is_kept,
            patience=options.patience,
            validate_every=options.validate_every,
            # A fresh optimiser's first steps are its largest, and would undo what the earlier model knows.
            warmup=20 if self.earlier else 0,
            checkpoint_seconds=options.checkpoint_seconds,
        )

    def train(self, objective: Objective, plan: Plan) -> None:
        """Leave the module with its best weights."""
        ranks = self.run.ranks
        if (
            self.given.shard
            and ranks.leads
            and not (plan.stage or plan.is_trial)
            and not split_tables(objective.module)
        ):
            cause = (
                "there is one process" if ranks.size == 1 else "each step of this model reads whole tables"
            )
            log.warning("--shard has no effect: %s.", cause)
        self._explain(train(objective, plan, self.run))

    def _explain(self, end: Position) -> None:
        if end.diverged and not end.best_step:
            if self.run.folder:
                self.run.folder.remove(CHECKPOINT)  # it would only diverge again
            raise InputError(
                f"The loss turned NaN or infinite by step {end.step}, before there was a model to keep. "
                "Try a lower --lr, and check any features for extreme values."
            )
        if end.diverged:
            log.warning(
                "The loss turned NaN or infinite by step %d, so training stopped. Keeping the best model, "
                "from step %d. A lower --lr may help.",
                *(end.step, end.best_step),
            )
        elif end.stopped:
            log.info("A callback stopped the run, after %.1f epochs.", end.history[-1]["epoch"])
        elif end.schedule.closing:
            epoch = end.history[-1]["epoch"]
            log.info("Stopped early, after %.1f epochs: validation had stopped improving.", epoch)
