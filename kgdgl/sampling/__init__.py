"""Samplers: fixed-size neighbourhoods, receptive-field trees, blocks and negatives."""

from kgdgl.sampling.blocks import Block, sample_blocks
from kgdgl.sampling.fixed import Neighbors, sample_fixed
from kgdgl.sampling.trees import Tree, sample_tree

__all__ = ["Block", "Neighbors", "Tree", "sample_blocks", "sample_fixed", "sample_tree"]
