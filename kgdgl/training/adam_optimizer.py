"""Adam."""

import torch
from torch import Tensor

from kgdgl.ops.adam import dense_adam, row_adam
from kgdgl.training.optimizer import Optimizer


class Adam(Optimizer):
    """A row-sparse gradient updates its own rows alone, moments included."""

    def initial_state(self, parameter: Tensor) -> dict[str, Tensor]:
        steps = torch.zeros((), device=parameter.device)
        return {"mean": torch.zeros_like(parameter), "square": torch.zeros_like(parameter), "steps": steps}

    def update(self, parameter: Tensor, grad: Tensor, state: dict[str, Tensor], lr: float) -> None:
        tensors = parameter, state["mean"], state["square"], state["steps"]
        if grad.is_sparse:
            row_adam(*tensors, grad._values(), grad._indices()[0], lr)
        else:
            dense_adam(*tensors, grad, lr)
