"""What the training loop needs from a task."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from kgdgl.training.optimizer import Optimizer


class Objective(ABC):
    """A module, its training examples and its loss.

    For a resumed run to match an uninterrupted one, all that changes during training must be a parameter
    or a persistent buffer of the module, or an optimiser's state.
    """

    module: nn.Module
    #: How many examples make an epoch.
    examples: int
    #: What one validation costs, in epochs, estimated from sizes. It sets how often the loop validates.
    validation_cost: float = 0.1
    #: Whether the learning rate decays, or stays at its peak as in the papers.
    decays: bool = True

    @abstractmethod
    def optimizers(self) -> list[Optimizer]:
        """New optimisers that cover the module's parameters."""

    @abstractmethod
    def loss(self, rows: Tensor, seed: int) -> Tensor:
        """The mean loss of the examples `rows` (int64, on the device), with no wait for the device.

        `seed` differs by step and by process. `ops.generators` have just been seeded with it.
        """

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """The validation figures, if there is such data. The first, higher being better, picks the weights.

        It runs in evaluation mode, without gradients, on the first process only.
        """

    def adapt(self, progress: float) -> None:  # noqa: B027
        """Change hyper-parameters held in the module's buffers. Runs on every process after a validation.

        `progress` is the share of the planned steps that is done.
        """
