"""A user's loss within a link predictor."""

from torch import Tensor

from kgdgl.nn.own_part import OwnPart

#: The score of a negative that is a true answer. Unlike -inf, it gives no NaN when multiplied by 0.
MASKED = -1e4


class OwnLoss(OwnPart):
    """`part(positives, negatives)` takes [queries] and [queries, C]. It gives each loss, or the mean."""

    option = "loss"

    def forward(self, positives: Tensor, negatives: Tensor, true: Tensor) -> Tensor:
        losses = self._called(self.part, positives, negatives.masked_fill(true, MASKED))
        return self._checked(losses, (), positives.shape).mean()
