"""The options of KGCN and KGNN-LS."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from kgdgl.data.reading_options import ReadingOptions
from kgdgl.declaration import MAX_DIM, option
from kgdgl.errors import InputError
from kgdgl.training.run_options import TrainingOptions

MAX_FIELD = 2**16  # leaves of one item's tree

_PAPER = {
    "architecture": "paper",
    "dim": 16,
    "neighbors": 8,
    "hops": 1,
    "negatives": 1,
    "batch_size": 128,
    "lr": 5e-4,
    "l2": 1e-4,
    "holdout": 0.2,
    "linked_only": True,
    "split": "random",
}


@dataclass(frozen=True, kw_only=True)
class InteractionOptions(ReadingOptions):
    """Which interactions count as likes, and how they are split."""

    split: str | None = option(
        None,
        "time: hold out the latest likes, and learn from their order. random: leave times unused. "
        "Default: time, if there are times.",
        choices=("random", "time"),
    )
    repeats: bool = option(False, "Predict and recommend the items that a user already has, too.")
    linked_only: bool = option(False, "Drop the items that have no entity in the graph.")
    min_rating: float | None = option(None, "Lower ratings are not likes. Default: the middle of the scale.")
    event_weights: tuple[str, ...] = option(
        (), "The weight of each kind of event: view=1,purchase=5,seen=0,downvote=cancel."
    )

    @property
    def wants_times(self) -> bool:
        return self.split != "random"


@dataclass(frozen=True, kw_only=True)
class RecommenderOptions(InteractionOptions, TrainingOptions):
    """What both recommenders take."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": _PAPER}

    architecture: str = option(
        "history",
        "history: users made from their likes, linear layers, softmax loss. "
        "paper: a vector per user, ReLU and tanh, cross-entropy.",
        choices=("history", "paper"),
    )
    dim: int | None = option(None, "Width of the embeddings.", low=1, high=MAX_DIM)
    neighbors: int = option(8, "Neighbours sampled for each entity, K.", low=1, high=1024)
    hops: int = option(1, "Graph layers, H; 0 leaves the graph out.", low=0, high=8)
    negatives: int | None = option(
        None, "Negatives shared by a batch; in the paper architecture, for each like.", low=1, high=2**16
    )
    l2: float | None = option(None, "Weight of the squared length of the embeddings in the loss.", low=0)
    temperature: float | None = option(
        None, "What cosines are divided by; higher is more regular. Tuned if unset.", low=0.01, high=100
    )
    graph_prior: float | None = option(
        None, "How many likes the graph's view of an item is worth. Tuned if unset.", low=0.001, high=1e6
    )
    cold_share: float = option(
        0.1, "How often training hides an item's own vector, so that the graph can stand in.", low=0, high=0.9
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_field(self.hops, "hops")

    @property
    def wants_times(self) -> bool:
        """The papers' model knows nothing of time, so it is tested on the latest likes only if asked."""
        return self.split == "time" or (self.split is None and (self.architecture != "paper" or self.repeats))

    def idle(self) -> set[str]:
        needs = {
            ("temperature", "graph_prior", "cold_share"): self.architecture == "history",
            ("neighbors", "aggregator", "scoring", "ls_weight", "ls_hops"): self.hops > 0,
            ("min_rating",): self.min_rating is not None,
            ("event_weights",): bool(self.event_weights),
        }
        return super().idle().union(*(names for names, met in needs.items() if not met))

    def _check_field(self, hops: int, name: str) -> None:
        if self.neighbors**hops > MAX_FIELD:
            raise InputError(
                f"{self.neighbors} neighbors over {hops} hops is a field of {self.neighbors**hops:,} "
                f"entities for each item; the limit is {MAX_FIELD:,}. Lower neighbors or {name}."
            )


@dataclass(frozen=True, kw_only=True)
class KGCNOptions(RecommenderOptions):
    """The options of KGCN."""

    aggregator: str = option(
        "sum", "How an entity joins its neighbours.", choices=("sum", "concat", "neighbor")
    )


@dataclass(frozen=True, kw_only=True)
class KGNNLSOptions(RecommenderOptions):
    """The options of KGNN-LS."""

    scoring: str = option(
        "dot", "A user's score for a relation: u · r, or uᵀ B r.", choices=("dot", "bilinear")
    )
    ls_weight: float = option(0.1, "Weight of label smoothness, λ.", low=0)
    ls_hops: int = option(2, "Depth to which labels are propagated.", low=2, high=8)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_field(self.ls_hops if self.ls_weight else 0, "ls_hops")

    def idle(self) -> set[str]:
        return super().idle() | (set() if self.ls_weight else {"ls_hops"})
