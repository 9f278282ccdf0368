"""The options that say how files are read and split. The models' option classes inherit them."""

from dataclasses import dataclass

from kgdgl.declaration import Options, option


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Options):
    """How the columns of any table are found, and how much is held out."""

    columns: tuple[str, ...] = option(
        (), "Which column plays which role, by name or position: head=drug,tail=gene or user=2,item=1."
    )
    holdout: float | None = option(
        None, "Share held out for validation, and again for test; 0 trains on everything.", low=0, high=0.45
    )
    split_seed: int = option(0, "Seed of what is held out, and of how it is tested.", low=0, high=2**63 - 1)
    seed: int = option(0, "Seed of the initial weights and of training's samples.", low=0, high=2**63 - 1)
