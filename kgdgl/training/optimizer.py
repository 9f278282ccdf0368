"""What an optimiser is.

`torch.optim.Optimizer` imports `torch._dynamo`, which takes longer than a small graph takes to train,
and allocates its state lazily, which would need a second copy of it to resume.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor


class Optimizer(ABC):
    """Updates parameters from their gradients, dense or row-sparse.

    A state tensor has a row for each row of its parameter, or is a scalar.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        self.parameters = list(parameters)
        self.lr = lr
        self.state = [self.initial_state(parameter.detach()) for parameter in self.parameters]

    @abstractmethod
    def initial_state(self, parameter: Tensor) -> dict[str, Tensor]: ...

    @abstractmethod
    def update(self, parameter: Tensor, grad: Tensor, state: dict[str, Tensor], lr: float) -> None:
        """Change `parameter` and `state` in place. A sparse `grad` may repeat rows."""

    @torch.no_grad()
    def step(self, rate: float = 1.0) -> None:
        """Apply the gradients at `rate` times the peak learning rate, and clear them."""
        for parameter, state in zip(self.parameters, self.state, strict=True):
            if parameter.grad is not None:
                self.update(parameter, parameter.grad, state, self.lr * rate)
                parameter.grad = None
