"""The settings of link prediction that follow from a graph's size, and the memory that they take."""

from dataclasses import dataclass

import torch

from kgdgl.options.links import LinkOptions
from kgdgl.training.memory import Need


@dataclass(frozen=True)
class GraphSize:
    entities: int
    relations: int
    triples: int


def filled(options: LinkOptions, size: GraphSize, device: torch.device) -> LinkOptions:
    return options.filled(
        dim=256,
        input_dim=64,
        neighbors=8,
        negatives=1024,
        regularization=0.01,
        relation_loss=0.25,
        batch_size=1024,
        epochs=10,
        lr=0.1,
        patience=5,
    )


def memory_needs(options: LinkOptions, size: GraphSize) -> list[Need]:
    return []
