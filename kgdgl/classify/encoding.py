"""The CompGCN layers that both classifiers stand on."""

from collections.abc import Callable

from torch import Tensor

from kgdgl.classify.options import ClassifierOptions
from kgdgl.data.vocabulary import Vocabulary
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


def named_rows(relations: Vocabulary, classes: Vocabulary) -> dict[str, Vocabulary]:
    """The weights of an encoder and its head that have a row for each relation or class."""
    by_relation = dict.fromkeys(["encoder.relations", "encoder.basis.coefficients"], relations)
    return by_relation | dict.fromkeys(["head.weight", "head.bias"], classes)
