"""The tensors that change during training, and their way to and from files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from kgdgl.store.folder import Folder
from kgdgl.store.manifest import CHECKPOINT
from kgdgl.store.tensors import read_into, weights_of
from kgdgl.training.gradients import sum_gradients
from kgdgl.training.objective import Objective
from kgdgl.training.ranks import Ranks


class State:
    """A module's weights and its optimisers. Only the first process has a `folder`."""

    def __init__(self, objective: Objective, ranks: Ranks, folder: Folder | None, shard: bool) -> None:
        self.module, self.ranks, self.folder = objective.module, ranks, folder
        self.optimizers = objective.optimizers()
        self._replicated = list(self.module.parameters())

    def step(self, rate: float) -> None:
        sum_gradients(self._replicated, self.ranks)
        for optimizer in self.optimizers:
            optimizer.step(rate)

    def is_finite(self) -> bool:
        sums = [parameter.detach().sum() for parameter in self.module.parameters()]
        return not self.ranks.total(float(not torch.stack(sums).isfinite().all()))[0]

    @contextmanager
    def whole(self) -> Iterator[None]:
        yield

    def write(self, name: str, tensors: dict[str, Tensor]) -> Path | None:
        return self.folder.draft(CHECKPOINT, name, tensors) if self.folder else None

    def read(self, path: Path | None, tensors: dict[str, Tensor]) -> None:
        assert path
        for name, tensor in tensors.items():
            read_into(tensor, path, name)

    def finish(self, best: Path | None, stale: bool) -> None:
        self.optimizers = []
        if stale and self.ranks.leads:
            self.read(best, weights_of(self.module))

    def tensors(self) -> dict[str, Tensor]:
        """The weights and the optimisers' state."""
        moments = {
            f"optimizer.{number}.{slot}.{name}": tensor
            for number, optimizer in enumerate(self.optimizers)
            for slot, state in enumerate(optimizer.state)
            for name, tensor in state.items()
        }
        return {**weights_of(self.module), **moments}
