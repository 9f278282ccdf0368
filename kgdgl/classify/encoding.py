"""The CompGCN layers that both classifiers stand on."""

from collections.abc import Callable

from torch import Tensor

from kgdgl.classify.options import ClassifierOptions
from kgdgl.nn.encoder import Encoder


def encoder_of(
    relations: int, options: ClassifierOptions, activation: Callable[[Tensor], Tensor] | None
) -> Encoder:
    assert options.dim
    return Encoder(
        relations,
        [options.dim] * (1 + options.layers),
        composition=options.composition,
        residual=options.residual,
        bases=options.bases,
        dropout=options.dropout,
        activation=activation,
        norm=options.norm,
    )
