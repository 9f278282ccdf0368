"""Adagrad for embedding tables."""

from collections.abc import Iterable

import torch
from torch import Tensor

from kgdgl.ops.row_adagrad import row_adagrad
from kgdgl.training.optimizer import Optimizer


class RowAdagrad(Optimizer):
    """Fused Adagrad for matrices with dense or row-sparse gradients.

    With `per_row`, a row keeps one running sum in place of one for each entry, which halves the memory.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, per_row: bool = False) -> None:
        self.per_row = per_row
        super().__init__(parameters, lr)

    def initial_state(self, parameter: Tensor) -> dict[str, Tensor]:
        return {"squares": torch.zeros_like(parameter[:, :1] if self.per_row else parameter)}

    def update(self, parameter: Tensor, grad: Tensor, state: dict[str, Tensor], lr: float) -> None:
        values, ids = (grad._values(), grad._indices()[0]) if grad.is_sparse else (grad, None)
        row_adagrad(parameter, state["squares"], values, ids, lr)
