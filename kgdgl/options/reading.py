"""The options that say how files are read and split. The models' option classes inherit them."""

from dataclasses import dataclass

from kgdgl.options.declaration import option
from kgdgl.options.training import TrainingOptions


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(TrainingOptions):
    """How the columns of any table are found."""

    columns: tuple[str, ...] = option(
        (), "Which column plays which role, by name or position: head=drug,tail=gene or user=2,item=1."
    )


@dataclass(frozen=True, kw_only=True)
class TripleOptions(ReadingOptions):
    """How facts are split for link prediction."""

    target_relation: tuple[str, ...] = option((), "Hold out, validate and test only these relations.")


@dataclass(frozen=True, kw_only=True)
class InteractionOptions(ReadingOptions):
    """Which interactions count as likes, and how they are split."""

    split: str = option("random", "Hold out random likes, or the latest.", choices=("random", "time"))
    linked_only: bool = option(False, "Drop the items that have no entity in the graph.")
    min_rating: float | None = option(None, "Lower ratings are not likes.")
    event_weights: tuple[str, ...] = option(
        (), "The weight of each kind of event: view=1,purchase=5. Events of weight 0 are not likes."
    )
