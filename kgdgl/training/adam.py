"""Adam, on torch's fused kernel."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

from kgdgl.training.optimizer import Optimizer


class Adam(Optimizer):
    """Adam with L2 weight decay. A row-sparse gradient updates its own rows alone, moments included."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, lr)
        self.weight_decay = weight_decay

    def initial_state(self, parameter: Tensor) -> dict[str, Tensor]:
        steps = torch.zeros((), device=parameter.device)
        return {"mean": torch.zeros_like(parameter), "square": torch.zeros_like(parameter), "steps": steps}

    def update(self, parameter: Tensor, grad: Tensor, state: dict[str, Tensor], lr: float) -> None:
        wholes = [parameter, state["mean"], state["square"]]
        if not grad.is_sparse:
            self._fused(wholes, grad, state["steps"], lr)
            return
        grad = grad.coalesce()
        rows = grad.indices()[0]
        parts = [whole.index_select(0, rows) for whole in wholes]
        self._fused(parts, grad.values(), state["steps"], lr)
        for whole, part in zip(wholes, parts, strict=True):
            whole.index_copy_(0, rows, part)

    def _fused(self, tensors: list[Tensor], grad: Tensor, steps: Tensor, lr: float) -> None:
        parameter, mean, square = ([tensor] for tensor in tensors)
        adam(
            *(parameter, [grad], mean, square, [], [steps]),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
