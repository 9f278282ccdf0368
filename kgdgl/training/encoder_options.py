"""The options of the CompGCN encoder, which link prediction and the classifiers share."""

from dataclasses import dataclass

from kgdgl.declaration import MAX_DIM, Options, option
from kgdgl.errors import InputError

WHOLE_GRAPH = -1


@dataclass(frozen=True, kw_only=True)
class EncoderOptions(Options):
    """The form of the layers."""

    composition: str = option(
        "mult", "How a message joins a neighbour and a relation.", choices=("sub", "mult", "corr"), own=True
    )
    bases: int = option(
        0, "Build the layers' relation vectors from this many shared ones; 0 for none.", low=0, high=MAX_DIM
    )
    residual: bool = option(
        True, "Add the layers to their input; otherwise batch norm and tanh, as in the paper."
    )


@dataclass(frozen=True, kw_only=True)
class SamplingOptions(Options):
    """How much of one large graph a training step encodes."""

    neighbors: int | None = option(
        None, "Messages sampled for each entity in training; -1 takes them all.", low=WHOLE_GRAPH, high=4096
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.neighbors == 0:
            raise InputError(
                "The option neighbors must be at least 1, or -1. To send no messages, set layers to 0."
            )
