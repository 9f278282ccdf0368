"""The options of the node and graph classifiers."""

from dataclasses import dataclass
from typing import Any, ClassVar

from kgdgl.data.reading_options import ReadingOptions
from kgdgl.declaration import MAX_DIM, option
from kgdgl.errors import InputError
from kgdgl.training.encoder_options import WHOLE_GRAPH, EncoderOptions, SamplingOptions
from kgdgl.training.run_options import TrainingOptions

#: The shape of the encoder, which `init_from` keeps.
INHERITED = ("dim", "layers", "composition", "bases", "norm", "residual")
_PAPER_FORM = {"residual": False, "composition": "corr", "norm": "both", "dim": 32, "layers": 2, "lr": 0.01}


@dataclass(frozen=True, kw_only=True)
class ClassifierOptions(EncoderOptions, TrainingOptions):
    """A CompGCN encoder under a linear layer."""

    dim: int | None = option(None, "Width of the nodes' vectors.", low=1, high=MAX_DIM)
    layers: int = option(2, "CompGCN layers.", low=0, high=8)
    norm: str = option(
        "log",
        "How messages are summed: plainly, as a mean, symmetrically, or as a mean times 1 + ln degree.",
        choices=("none", "right", "both", "log"),
    )
    dropout: float = option(0.2, "Dropout on each layer's output.", low=0, high=0.99)

    def idle(self) -> set[str]:
        of_layers = {"composition", "bases", "residual", "norm", "dropout", "neighbors"}
        return super().idle() | (set() if self.layers else of_layers)


@dataclass(frozen=True, kw_only=True)
class LabelOptions(ReadingOptions):
    """How a graph and the labels of its entities are read."""

    label_relation: tuple[str, ...] = option(
        (), "Leave out these relations, besides the facts found to state the labels; none keeps every fact."
    )


@dataclass(frozen=True, kw_only=True)
class NodeClassifierOptions(SamplingOptions, ClassifierOptions, LabelOptions):
    """Classifying the entities of one graph."""

    regularization: float = option(2.0, "L2 penalty on entity vectors, against the summed loss.", low=0)
    sharing: bool = option(
        True, "Scale each entity's vector by how widely the labels' neighbourhoods share it."
    )

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {**_PAPER_FORM, "neighbors": WHOLE_GRAPH, "regularization": 0.0, "sharing": False}
    }


@dataclass(frozen=True, kw_only=True)
class GraphClassifierOptions(ClassifierOptions):
    """Classifying whole graphs."""

    layers: int = option(3, "CompGCN layers.", low=0, high=8)
    dropout: float = option(0.0, "Dropout on each layer's output.", low=0, high=0.99)
    folds: int = option(
        0, "Report cross-validation over this many folds; 0 holds out one part.", low=0, high=100
    )
    readout: str = option(
        "sum-max", "How a graph's nodes are pooled.", choices=("mean", "sum", "max", "sum-max")
    )
    members: int | None = option(None, "Networks whose probabilities are averaged.", low=1, high=64)

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {**_PAPER_FORM, "readout": "mean", "members": 1, "folds": 10}
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise InputError("The option folds must be at least 2, or 0 for a single held-out part.")
