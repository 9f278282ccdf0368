"""The options of link prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from kgdgl.data.reading_options import ReadingOptions
from kgdgl.declaration import MAX_DIM, option
from kgdgl.errors import InputError
from kgdgl.links import decoders
from kgdgl.own import Own
from kgdgl.training.encoder_options import WHOLE_GRAPH, EncoderOptions, SamplingOptions
from kgdgl.training.run_options import TrainingOptions

_LAYER_OPTIONS = (
    "composition",
    "bases",
    "residual",
    "input_dim",
    "neighbors",
    "layer_start",
    "hide_targets",
    "dropout",
    "edge_dropout",
)


@dataclass(frozen=True, kw_only=True)
class TripleOptions(ReadingOptions):
    """How facts are split for link prediction."""

    target_relation: tuple[str, ...] = option((), "Hold out, validate and test only these relations.")


@dataclass(frozen=True, kw_only=True)
class LinkOptions(SamplingOptions, EncoderOptions, TripleOptions, TrainingOptions):
    """Entity tables with a CompGCN encoder and a decoder, and a path model."""

    dim: int | None = option(None, "Width of the vectors that the decoder reads.", low=1, high=MAX_DIM)
    input_dim: int | None = option(None, "Width of the vectors that the layers read.", low=1, high=MAX_DIM)
    paths: int | None = option(None, "Layers of the path model; 0 leaves the tables alone.", low=0, high=8)
    frontier: int | None = option(
        None, "The most messages that a query sends in a layer of the paths.", low=4, high=1 << 18
    )
    layers: int | None = option(
        None, "CompGCN layers over the tables; 0 leaves them to the decoder.", low=0, high=8
    )
    decoder: str = option("complex", "The scoring function.", choices=decoders.NAMES, own=True)
    loss: str = option(
        "softmax",
        "Softmax for each triple, or binary for each distinct query.",
        choices=("softmax", "binary"),
        own=True,
    )
    negatives: int | None = option(
        None, "Entities that a batch shares as wrong answers, under softmax.", low=1
    )
    regularization: float | None = option(None, "Weight of the N3 penalty; found on validation data.", low=0)
    relation_loss: float | None = option(
        None, "Weight of predicting the relation too (distmult, complex).", low=0
    )
    mask_known: bool = option(False, "Keep a query's other training answers out of its negatives.")
    layer_start: str | None = option(
        None,
        "Residual layers start at random, from the graph's structure, or as the neighbours' mean.",
        choices=("random", "structure", "mean"),
    )
    hide_targets: bool | None = option(
        None, "Take a batch's own edges out of the message graph; on with --layer-start mean."
    )
    edge_dropout: float = option(0.3, "Share of the messages dropped in training.", low=0, high=0.99)
    dropout: float = option(0.0, "Dropout on each layer's output.", low=0, high=0.99)
    label_smoothing: float = option(0.1, "Label smoothing of the binary loss.", low=0, high=0.99)
    margin: float = option(9.0, "The margin of TransE and RotatE.")
    filters: int = option(16, "ConvE's filters.", low=1, high=1024)
    kernel_size: int = option(3, "The side of ConvE's filters.", low=1, high=31)
    decoder_dropout: float = option(0.0, "ConvE's dropout.", low=0, high=0.99)
    precision: str = option(
        "auto", "auto multiplies in bfloat16 where that is native.", choices=("auto", "float32")
    )

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "paths": 0,
            "layers": 1,
            "input_dim": 100,
            "dim": 200,
            "composition": "corr",
            "decoder": "conve",
            "residual": False,
            "neighbors": WHOLE_GRAPH,
            "loss": "binary",
            "regularization": 0.0,
            "relation_loss": 0.0,
            "edge_dropout": 0.0,
            "dropout": 0.3,
            "filters": 200,
            "kernel_size": 7,
            "decoder_dropout": 0.3,
            "batch_size": 128,
            "lr": 1e-3,
            "epochs": 500,
            "patience": 25,
            "precision": "float32",
        }
    }

    @classmethod
    def build(cls, given: Mapping[str, Any]) -> Self:
        """An option of the tables' layers asks for one."""
        asked = any(given.get(name) is not None for name in _LAYER_OPTIONS)
        return super().build({"layers": 1, **given} if asked else given)

    def idle(self) -> set[str]:
        needs = {
            ("margin",): self.decoder in ("transe", "rotate"),
            ("filters", "kernel_size", "decoder_dropout"): self.decoder == "conve",
            ("relation_loss",): self.decoder in ("complex", "distmult") and self.loss != "binary",
            ("negatives", "regularization", "mask_known", "hide_targets"): self.loss != "binary",
            ("label_smoothing",): self.loss == "binary",
            ("layer_start",): self.residual,
            ("frontier",): self.paths != 0,
            _LAYER_OPTIONS: self.layers != 0,
        }
        return super().idle().union(*(names for names, met in needs.items() if not met))

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.decoder, Own):
            decoders.require_decoder(self.decoder)
        if self.loss == "binary" and self.hide_targets:
            raise InputError("The option hide_targets needs the softmax loss, whose examples are edges.")
