"""The one training loop.

Steps run in stretches of about a fifth of a second, with no wait for the device. After each stretch
the loop looks at the loss, the clock and the signals. Without a deadline, the clock decides only when
to look and when to write a checkpoint, so the result does not depend on it.
"""

import logging
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from kgdgl.ops.generators import seed_generators
from kgdgl.training.batches import Batches, derived_seed
from kgdgl.training.callbacks import Report, asks_to_stop
from kgdgl.training.objective import Objective
from kgdgl.training.pace import VALIDATION_RATIO, Pace
from kgdgl.training.position import Position
from kgdgl.training.progress import Progress
from kgdgl.training.run import Run
from kgdgl.training.schedule import UNLIMITED, Schedule
from kgdgl.training.signals import HeldSignals, Interrupted
from kgdgl.training.snapshots import State

log = logging.getLogger("kgdgl")

_CLOSING_COST = 3.0  # of the final embeddings and metrics, in validations


@dataclass(frozen=True)
class Plan:
    """It ends after `epochs`, after `steps` or at `deadline`, whichever of those given comes first."""

    batch_size: int
    seed: int = 0
    epochs: float | None = None
    steps: int | None = None
    deadline: float | None = None
    patience: int | None = None
    #: In epochs. By default, as often as its cost allows.
    validate_every: int | None = None
    warmup: int = 0
    #: A trial writes no checkpoints, tells no callback, and leaves no time for closing work.
    is_trial: bool = False
    checkpoint_seconds: float = math.inf
    title: str = "Training"
    #: Names a module that is trained after the first, so that a checkpoint keeps both.
    stage: str = ""


def train(objective: Objective, plan: Plan, run: Run) -> Position:
    """Train, and leave the first process's module with its best weights, in evaluation mode."""
    return _Loop(objective, plan, run).finish()


class _Loop:
    def __init__(self, objective: Objective, plan: Plan, run: Run) -> None:
        self.objective, self.plan, self.run, self.ranks = objective, plan, run, run.ranks
        self.batches = Batches(objective.examples, plan.batch_size, plan.seed, run.device)
        self.state = State(objective, run.ranks, run.folder)
        self.pace = Pace(plan.deadline)
        self.checkpoints = run.is_kept and not plan.is_trial
        self.best: Path | None = None
        self.state_name, self.best_name = f"{plan.stage}state", f"{plan.stage}best"
        resumed = self.checkpoints and run.position(plan.stage) is not None
        self.at = self._resume() if resumed else self._start()
        self.loss_sum = torch.tensor(self.at.loss_sum if self.ranks.leads else 0.0, device=run.device)

    def _start(self) -> Position:
        self.state.share_own_parts()
        epochs = self.plan.epochs
        steps = min(
            self.plan.steps or UNLIMITED, math.ceil(epochs * self.batches.per_epoch) if epochs else UNLIMITED
        )
        return Position(Schedule.of(steps, self.objective.decays, self.plan.warmup))

    def _resume(self) -> Position:
        at = Position.from_json(self.run.position(self.plan.stage) or {})
        log.info("Resuming at step %d, in epoch %d.", at.step, at.step // self.batches.per_epoch + 1)
        self.best = self.run.files.get(self.best_name)
        if not at.finished:
            self.state.read(self.run.files.get(self.state_name), self.state.everything)
        return at

    def finish(self) -> Position:
        stale = self.at.finished
        with (
            HeldSignals() as signals,
            Progress(self.plan.title, self.ranks.leads) as progress,
        ):
            while not self.at.finished:
                self._stretch(signals)
                self._show(progress)
        stale = stale or self.at.best_step != self.at.step
        self.state.finish(self.best, stale and self.at.best_step > 0)
        self._drop_best()
        self.objective.module.zero_grad()
        self.objective.module.eval()
        if not self.plan.is_trial:
            self.run.history += self.at.history
            self.run.is_stopped = self.at.stopped
        return self.at

    def _stretch(self, signals: HeldSignals) -> None:
        at, per_epoch, began = self.at, self.batches.per_epoch, time.monotonic()
        steps = min(self.pace.stride, per_epoch - at.step % per_epoch, at.schedule.total - at.step)
        self.objective.module.train()
        for _ in range(steps):
            self._step()
        at.loss_sum, signalled = self.ranks.total(float(self.loss_sum), signals.number)
        self.pace.stepped(steps, time.monotonic() - began)
        total, self.pace.stride, validate, checkpoint = self.ranks.led(self._decide)
        at.schedule.resize(at.step, total)
        at.diverged = not math.isfinite(at.loss_sum)
        if at.finished:
            self.state.release()
        if validate and not at.diverged:
            self._validate()
        if self.checkpoints and (checkpoint or signalled or at.finished):
            self._checkpoint()
        if signalled:
            self._announce_interruption()
            raise Interrupted(signals.number)

    def _step(self) -> None:
        step, ranks = self.at.step, self.ranks
        rows = self.batches.rows(step)
        mine = rows[ranks.rank :: ranks.size].contiguous()
        seed = derived_seed(self.plan.seed, step, ranks.rank)
        seed_generators(seed)
        # A process left without examples still takes part, with a weight of zero.
        loss = self.objective.loss(mine if len(mine) else rows, seed)
        if ranks.size > 1:
            loss = loss * (len(mine) / len(rows))
        loss.backward()
        self.state.step(self.at.schedule.rate(step))
        self.loss_sum += loss.detach()
        self.at.step += 1

    def _decide(self) -> tuple[int, int, bool, bool]:
        """The last step, the length of the next stretch, and whether to validate and to checkpoint now."""
        at, pace, per_epoch = self.at, self.pace, self.batches.per_epoch
        total, cost = at.schedule.limit, self.objective.validation_cost * per_epoch
        if pace.deadline is not None:
            measured = pace.validation_steps(unmeasured=cost)
            closing = 0 if self.plan.is_trial else _CLOSING_COST
            fitting = at.step + pace.steps_left(reserved=(1 + closing) * measured)
            if fitting < total:  # a budget that does not bind changes nothing
                total, cost = fitting, measured
        epoch_ended = at.step % per_epoch == 0
        every = self.plan.validate_every
        gap = every * per_epoch if every else VALIDATION_RATIO * cost
        validate = at.step >= total or (epoch_ended and at.step - at.validated >= gap)
        return (
            total,
            pace.stride,
            validate,
            pace.checkpoint_due(epoch_ended, self.plan.checkpoint_seconds),
        )

    def _validate(self) -> None:
        at, began = self.at, time.monotonic()
        report = self._report() if self.state.is_finite() else None
        if report is None or not math.isfinite(report.valid or 0):
            at.diverged = True
            return
        at.history.append(report.row())
        if at.judge(report.valid) and (self.checkpoints or not at.finished):
            self._keep_best()
        if not self.plan.is_trial:
            at.stopped = self.ranks.led(lambda: asks_to_stop(self.run.callbacks, report))
        at.loss_sum = 0.0
        self.loss_sum.zero_()
        if not at.finished:
            self.objective.adapt(at.step / at.schedule.total)
            if at.stale >= (self.plan.patience or math.inf) and not at.schedule.closing:
                at.schedule.close(at.step)
        self.pace.validation_seconds = time.monotonic() - began

    def _report(self) -> Report:
        self.objective.module.eval()
        seed_generators(derived_seed(self.plan.seed, "validation"))
        with torch.no_grad(), self.state.whole():
            metrics = self.ranks.led(self.objective.validate)
        at, before = self.at, (self.run.history or [{"step": 0, "epoch": 0}])[-1]
        return Report(
            step=before["step"] + at.step,
            epoch=before["epoch"] + at.step / self.batches.per_epoch,
            seconds=self.run.seconds,
            stage=self.plan.stage or "main",
            loss=at.loss_sum / (at.step - at.validated),
            metrics=metrics,
        )

    def _keep_best(self) -> None:
        # The best weights live in a file: a large table has no room for a copy in memory.
        self._drop_best()
        self.best = self.state.write(self.best_name, self.state.weights)

    def _drop_best(self) -> None:
        if self.best and self.best not in self.run.files.values():
            self.best.unlink()

    def _checkpoint(self) -> None:
        began = time.monotonic()
        state = None if self.at.finished else self.state.write(self.state_name, self.state.everything)
        self.run.note_position(self.plan.stage, asdict(self.at))
        files = {**self.run.files, self.state_name: state, self.best_name: self.best}
        self.run.checkpoint({name: path for name, path in files.items() if path})
        self.best = self.run.files.get(self.best_name)
        self.pace.checkpointed(time.monotonic() - began)

    def _announce_interruption(self) -> None:
        self.ranks.total(0)  # torchrun kills the rest once one has gone, so none leaves before the save
        if self.checkpoints and self.ranks.leads:
            log.warning("Interrupted at step %d, and saved. Add --resume to carry on.", self.at.step)

    def _show(self, progress: Progress) -> None:
        at, per_epoch = self.at, self.batches.per_epoch
        if at.finished:
            return
        loss = at.loss_sum / (at.step - at.validated) if at.step > at.validated else at.history[-1]["loss"]
        status = f"epoch {at.step / per_epoch:.1f} of {at.schedule.total / per_epoch:.1f}, loss {loss:.4g}"
        if at.best is not None:
            status += f", best validation {at.best:.4f}"
        progress.update(
            at.step / at.schedule.total, (at.schedule.total - at.step) * self.pace.step_seconds, status
        )
