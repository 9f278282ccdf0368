"""Adam, on torch's fused kernel."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from kgdgl.training.optimizer import Optimizer


class Adam(Optimizer):
    """A row-sparse gradient updates its own rows alone, moments included."""

    def initial_state(self, parameter: Tensor) -> dict[str, Tensor]:
        steps = torch.zeros((), device=parameter.device)
        return {"mean": torch.zeros_like(parameter), "square": torch.zeros_like(parameter), "steps": steps}

    def update(self, parameter: Tensor, grad: Tensor, state: dict[str, Tensor], lr: float) -> None:
        wholes = [parameter, state["mean"], state["square"]]
        if not grad.is_sparse:
            self._fused(wholes, grad, state["steps"], lr)
            return
        rows, values = summed_rows(grad) if grad.is_cpu else summed_rows_with_repeats(grad)
        parts = [whole.index_select(0, rows) for whole in wholes]
        self._fused(parts, values, state["steps"], lr)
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
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )


def summed_rows(grad: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of a sparse gradient, and the sum for each."""
    grad = grad.coalesce()
    return grad.indices()[0], grad.values()


def summed_rows_with_repeats(grad: Tensor) -> tuple[Tensor, Tensor]:
    """The same, with no wait for a GPU to count the rows: each repeat of a row gets the row's whole sum."""
    rows, order = grad._indices()[0].sort()
    first, values = torch.searchsorted(rows, rows), grad._values()[order]
    return rows, torch.zeros_like(values).index_add_(0, first, values)[first]
