"""The typed CSR index that kernels run on, and its making from DGL graphs. Nothing here imports DGL."""

from kgdgl.graph.features import Features, join_features, message_weights, split_features
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.indexing import index_of
from kgdgl.graph.structure import Graph

__all__ = [
    "Features",
    "Graph",
    "GraphIndex",
    "index_of",
    "join_features",
    "message_weights",
    "split_features",
]
