# The names that __init__.py loads on first use, for type checkers.

from kgdgl import nn as nn
from kgdgl import ops as ops
from kgdgl import sampling as sampling
from kgdgl.classify.graphs.front import GraphClassifier as GraphClassifier
from kgdgl.classify.nodes.front import NodeClassifier as NodeClassifier
from kgdgl.data.knowledge_graph import KnowledgeGraph as KnowledgeGraph
from kgdgl.errors import InputError as InputError
from kgdgl.links.front import CompGCN as CompGCN
from kgdgl.loading import load as load
from kgdgl.recommend.data.interactions import Interactions as Interactions
from kgdgl.recommend.front import KGCN as KGCN
from kgdgl.recommend.front import KGNNLS as KGNNLS

__version__: str
