"""The training loop's own step, timed or counted: the batch, the loss, the backward pass, the optimisers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

from torch.utils._python_dispatch import TorchDispatchMode

from kgdgl.benchmarks.timing import Timing, side_by_side
from kgdgl.cli.allocator import keep_freed_memory
from kgdgl.fitting import trainer
from kgdgl.training import loop

Timer = Callable[[Callable[[], object]], Timing]


@dataclass(frozen=True)
class Step:
    """`batch` and `examples` are those of a step and of an epoch."""

    time: Timing
    batch: int
    examples: int
    parameters: int

    @property
    def epoch(self) -> Timing:
        return Timing([seconds * self.examples / self.batch for seconds in self.time.samples])


class _Timed(Exception):
    """Ends a fit once its step has been timed."""


def briefly(function: Callable[[], object], seconds: float = 0.2) -> Timing:
    """At least three calls, after one that is not counted."""
    return side_by_side({"": function}, seconds, rounds=3)[""]


def timed_step(fit: Callable[[], object], timer: Timer = briefly) -> Step:
    """Run `fit` up to its training loop, and time steps in place of that."""

    def time_step(objective: loop.Objective, plan: loop.Plan, run: loop.Run) -> None:
        objective.module.train()
        running = loop._Loop(objective, plan, run)
        keep_freed_memory()  # as `kgdgl train` does
        time = timer(running._step)
        batch = round(objective.examples / running.batches.per_epoch)
        parameters = sum(weight.numel() for weight in objective.module.parameters())
        raise _Timed(Step(time, batch, objective.examples, parameters))

    try:
        with mock.patch.object(trainer, "train", time_step):
            fit()
    except _Timed as result:
        return result.args[0]
    raise RuntimeError("The fit did not train.")


class _Counter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not func.is_view:
            self.names.append(str(func.overloadpacket))
        return func(*args, **(kwargs or {}))


def operators_of(work: Callable[[], object]) -> list[str]:
    """The operators that reach torch's dispatcher, ours and torch's.

    All but views count: casts, allocations and reads of a value too.
    """
    with (counter := _Counter()):
        work()
    return counter.names


def step_operators(fit: Callable[[], object]) -> list[str]:
    """Those of the second step of `fit`. The first step builds what is kept."""
    names: list[str] = []

    def count(step: Callable[[], object]) -> Timing:
        step()
        names.extend(operators_of(step))
        return Timing([])

    timed_step(fit, count)
    return names
