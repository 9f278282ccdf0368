"""Adagrad for embedding tables."""

import torch
from torch import Tensor

from kgdgl.ops.row_adagrad import row_adagrad
from kgdgl.training.optimizer import Optimizer


class RowAdagrad(Optimizer):
    """Fused Adagrad for matrices with dense or row-sparse gradients."""

    def initial_state(self, parameter: Tensor) -> dict[str, Tensor]:
        return {"squares": torch.zeros_like(parameter)}

    def damp(self, table: Tensor, gradients: Tensor) -> None:
        """Start as if `table` had met these gradients [rows, 1]. Smaller ones then take smaller steps."""
        for parameter, state in zip(self.parameters, self.state, strict=True):
            if parameter is table:
                state["squares"].copy_(gradients.square())

    def update(self, parameter: Tensor, grad: Tensor, state: dict[str, Tensor], lr: float) -> None:
        values, ids = (grad._values(), grad._indices()[0]) if grad.is_sparse else (grad, None)
        row_adagrad(parameter, state["squares"], values, ids, lr)
