"""Makes `import dgl` work under any torch.

DGL imports `dgl.graphbolt`, which loads a library built for one exact torch version and needs a part of
torchdata that has been removed. Nothing here uses it, so where it fails an inert module takes its place.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class _GraphBoltLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        bare = dict(vars(module))
        try:
            super().exec_module(module)
        except (ImportError, OSError) as error:
            cause = f"dgl.graphbolt does not load beside this torch ({error})"

            def missing(name: str) -> None:
                raise AttributeError(f"{cause}, so it has no {name!r}.")

            vars(module).clear()
            vars(module).update(bare, __getattr__=missing)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "dgl.graphbolt" else None
        if spec and spec.origin:
            spec.loader = _GraphBoltLoader(name, spec.origin)
        return spec


def install() -> None:
    """Stand ready for `import dgl`. This imports neither DGL nor torch."""
    os.environ.setdefault("DGLBACKEND", "pytorch")  # else DGL warns and writes to the home folder
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
