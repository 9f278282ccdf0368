"""The typed CSR index that kernels run on, and its making from others' graphs. Nothing imports DGL."""

from kgdgl.graph.edge_lists import from_edge_index, layer_graph
from kgdgl.graph.features import Features, join_features, message_weights, split_features
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.indexing import index_of
from kgdgl.graph.structure import Graph

__all__ = [
    "Features",
    "Graph",
    "GraphIndex",
    "from_edge_index",
    "index_of",
    "join_features",
    "layer_graph",
    "message_weights",
    "split_features",
]
