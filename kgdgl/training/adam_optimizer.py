"""Adam."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kgdgl.ops.adam import dense_adam, row_adam
from kgdgl.training.optimizer import Optimizer


class Adam(Optimizer):
    """A row-sparse gradient updates its own rows alone, moments included."""

    def initial_state(self, parameter: Tensor) -> dict[str, Tensor]:
        steps = torch.zeros((), device=parameter.device)
        return {"mean": torch.zeros_like(parameter), "square": torch.zeros_like(parameter), "steps": steps}

    def step(self, rate: float = 1.0) -> None:
        apply_dense_gradients([self], rate)
        super().step(rate)

    def update(self, parameter: Tensor, grad: Tensor, state: dict[str, Tensor], lr: float) -> None:
        moments = state["mean"], state["square"], state["steps"]
        row_adam(parameter, *moments, grad._values(), grad._indices()[0], lr)


@torch.no_grad()
def apply_dense_gradients(optimizers: Sequence[Optimizer], rate: float) -> None:
    """The dense part of the next step of every Adam among these, in one call. It clears those gradients."""
    updates = []
    for optimizer in optimizers:
        if not isinstance(optimizer, Adam):
            continue
        for parameter, state in zip(optimizer.parameters, optimizer.state, strict=True):
            if (grad := parameter.grad) is not None and not grad.is_sparse:
                moments = state["mean"], state["square"], state["steps"]
                updates.append((parameter, *moments, grad, optimizer.lr * rate))
                parameter.grad = None
    dense_adam(updates)
