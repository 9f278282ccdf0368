"""Layers and decoders, for the tasks and for people who write their own models."""

from kgdgl.nn.compgcn import CompGCNConv
from kgdgl.nn.relation_basis import RelationBasis

__all__ = ["CompGCNConv", "RelationBasis"]
