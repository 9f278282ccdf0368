"""Layers and decoders, for the tasks and for people who write their own models."""

from kgdgl.nn.bilinear import ComplEx, DistMult
from kgdgl.nn.compgcn import CompGCNConv
from kgdgl.nn.conve import ConvE
from kgdgl.nn.decoder import Decoder
from kgdgl.nn.kgcn import KGCNConv
from kgdgl.nn.kgnnls import KGNNLSConv
from kgdgl.nn.label_smoothness import LabelSmoothness
from kgdgl.nn.path_conv import PathConv
from kgdgl.nn.relation_basis import RelationBasis
from kgdgl.nn.rotate import RotatE
from kgdgl.nn.transe import TransE

__all__ = [
    "CompGCNConv",
    "ComplEx",
    "ConvE",
    "Decoder",
    "DistMult",
    "KGCNConv",
    "KGNNLSConv",
    "LabelSmoothness",
    "PathConv",
    "RelationBasis",
    "RotatE",
    "TransE",
]
