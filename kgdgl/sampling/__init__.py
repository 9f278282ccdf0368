"""Samplers: fixed-size neighbourhoods, receptive-field trees, blocks and negatives."""

import importlib
from typing import TYPE_CHECKING, Any

from kgdgl.sampling.blocks import Block, sample_blocks
from kgdgl.sampling.fields import Fields
from kgdgl.sampling.fixed import Neighbors, sample_fixed
from kgdgl.sampling.trees import Tree, sample_tree

if TYPE_CHECKING:
    from kgdgl.sampling.loader import FixedNeighborSampler

__all__ = [
    "Block",
    "Fields",
    "FixedNeighborSampler",
    "Neighbors",
    "Tree",
    "sample_blocks",
    "sample_fixed",
    "sample_tree",
]


def __getattr__(name: str) -> Any:
    if name == "FixedNeighborSampler":  # it alone imports DGL
        return importlib.import_module("kgdgl.sampling.loader").FixedNeighborSampler
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
