"""Knowledge-graph neural networks that train fast.

Public names load on first use, so importing the package loads neither torch nor DGL.
"""

import importlib
from typing import Any

from kgdgl import dgl_hook
from kgdgl.errors import InputError as InputError

__version__ = "0.1.0"

dgl_hook.install()

_PACKAGES = ("nn", "ops", "sampling")
_HOMES = {
    "KnowledgeGraph": "data.knowledge_graph",
    "Interactions": "recommend.data.interactions",
    "CompGCN": "links.front",
    "KGCN": "recommend.front",
    "KGNNLS": "recommend.front",
    "NodeClassifier": "classify.nodes.front",
    "GraphClassifier": "classify.graphs.front",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"kgdgl.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"kgdgl.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'kgdgl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_PACKAGES, *_HOMES})
