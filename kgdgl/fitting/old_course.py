"""The course of `fit`, from the data to the saved model."""

import dataclasses
import logging
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import torch

from kgdgl.errors import InputError
from kgdgl.fitting.task import Task
from kgdgl.fitting.warm_start import copy_weights
from kgdgl.loading import load
from kgdgl.nn.table import split_tables, splitting
from kgdgl.ops.generators import OwnDraws, seed_generators
from kgdgl.store.folder import REPORT
from kgdgl.store.manifest import CHECKPOINT
from kgdgl.store.model import Saved, write_model
from kgdgl.training.batches import derived_seed
from kgdgl.training.loop import Plan, train
from kgdgl.training.memory import check_memory
from kgdgl.training.objective import Objective
from kgdgl.training.position import Position
from kgdgl.training.run import Destination, Run, started
from kgdgl.training.run_options import MACHINE_OPTIONS
from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")
TaskT = TypeVar("TaskT", bound=Task)
# Kept back from a time budget, to draw the report and save.
_SAVING_SECONDS = 2.0


def fitted(blank: TaskT, read: Callable[[Any], Any], destination: Destination, init_from: Any) -> TaskT:
    """A new task with the options that `blank` was given, trained."""
    task = type(blank)(**dataclasses.asdict(blank._given))
    task._keywords = blank._keywords
    with started(task.options, destination) as run:
        task.device = run.device
        earlier = _earlier_model(task, init_from)
        data = read(task.options)
        task.summary, task._request = dict(data.summary), _request(task, data, earlier)
        if not run.begin(task._request):
            return _finished(task, run)
        if earlier:
            data, task._learnt = earlier._unseen(data)
        task.options = _chosen_options(task, data, earlier, run)
        objective = _new_objective(task, data, task.options, earlier, run)
        _explain_sharding(task, objective, run)
        end = train(objective, _plan(task, run, earlier), run)
        task._module, task.history = objective.module, end.history
        del objective, earlier
        _explain_end(end, run)
        task.metrics = run.ranks.led(lambda: _concluded(task, data, run))
        if not run.ranks.leads:
            task._module = None
    return task


def _earlier_model(task: Task, init_from: Any) -> Task | None:
    if init_from is None:
        return None
    earlier = init_from if isinstance(init_from, Task) else load(init_from, device="cpu")
    if earlier.kind != task.kind:
        raise InputError(f"--init-from must be a {task.kind} model, and this is a {earlier.kind} model.")
    return earlier


def _request(task: Task, data: Any, earlier: Task | None) -> dict[str, Any]:
    options = {name: value for name, value in vars(task.options).items() if name not in MACHINE_OPTIONS}
    return {"model": task.kind, "data": data.fingerprint, "init_from": earlier is not None, **options}


def _finished(task: TaskT, run: Run) -> TaskT:
    def metrics() -> dict[str, Any]:
        nonlocal task
        assert run.folder
        log.info("%s has already finished; there is nothing to resume.", run.folder.path)
        task = task.from_saved(Saved(run.folder.path), task.options.device)
        return task.metrics

    task.metrics = run.ranks.led(metrics)
    return task


def _chosen_options(task: Task, data: Any, earlier: Task | None, run: Run) -> Any:
    options = given = task.options
    if earlier:
        defaults = type(given)()
        named = {name for name in task._keywords if getattr(given, name) is not None}
        unset = [name for name in task.inherited if getattr(given, name) == getattr(defaults, name)]
        inherited = {name: getattr(earlier.options, name) for name in unset if name not in named}
        options = dataclasses.replace(given, **inherited)
    task.options = options = task._adopt(data, options)
    if earlier and given.epochs is None:
        options = dataclasses.replace(options, epochs=math.ceil(options.epochs / 5))
    if earlier and given.lr is None:  # the full rate shakes a trained model more than a short run can settle
        options = dataclasses.replace(options, lr=float(f"{options.lr / 3:.3g}"))
    check_memory(task._memory(data, options), run.device)
    trials = Trials(run, lambda data, options: _new_objective(task, data, options, None, run))
    options = task._tune(data, options, trials)
    # A budget takes the place of the default number of epochs, but not of one that the user gave.
    return dataclasses.replace(options, epochs=given.epochs) if options.max_minutes else options


def _new_objective(task: Task, data: Any, options: Any, earlier: Task | None, run: Run) -> Objective:
    seed_generators(derived_seed(options.seed, "weights"))
    with OwnDraws(), splitting(run.ranks.rank, run.ranks.size) if options.shard else nullcontext():
        module = task._build(options)
    if earlier:
        copy_weights(module, task._row_names(), earlier.module, earlier._row_names())
    return task._objective(data, module.to(task.device), options)


def _plan(task: Task, run: Run, earlier: Task | None) -> Plan:
    options = task.options
    deadline = run.deadline(options.max_minutes)
    return Plan(
        batch_size=options.batch_size,
        seed=options.seed,
        epochs=options.epochs,
        deadline=deadline and deadline - _SAVING_SECONDS * run.is_kept,
        patience=options.patience,
        # A fresh optimiser's first steps are its largest, and would undo what the earlier model knows.
        warmup=20 if earlier else 0,
        checkpoint_seconds=options.checkpoint_seconds,
    )


def _explain_sharding(task: Task, objective: Objective, run: Run) -> None:
    if task.options.shard and run.ranks.leads and not split_tables(objective.module):
        cause = (
            "there is one process" if run.ranks.size == 1 else "each step of this model reads whole tables"
        )
        log.warning("--shard has no effect: %s.", cause)


def _explain_end(end: Position, run: Run) -> None:
    if end.diverged and not end.best_step:
        if run.folder:
            run.folder.remove(CHECKPOINT)  # it would only diverge again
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
    elif end.schedule.closing:
        log.info(
            "Stopped early, after %.1f epochs: validation had stopped improving.", end.history[-1]["epoch"]
        )


def _concluded(task: Task, data: Any, run: Run) -> dict[str, Any]:
    assert run.folder
    seed_generators(derived_seed(task.options.seed, "metrics"))
    with torch.no_grad():
        task._refresh()
        task._install(task.module)
        task.metrics = task._measure(data)
        if run.is_kept:
            task._write_report(report := run.folder.drafts / REPORT)
            write_model(run.folder, task._header(), task.module, task._all_contents(), report)
    return task.metrics
