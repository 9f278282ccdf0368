"""Makes `import dgl` work under any torch, or say how to get a DGL that does.

DGL imports `dgl.graphbolt`, which loads a library built for one exact torch version and needs a part of
torchdata that has been removed. Nothing here uses it, so where it fails an inert module takes its place.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class NoDGLError(ModuleNotFoundError):
    """DGL is missing, or too old to load."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Run `kgdgl install-dgl`.", name="dgl")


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


class Finder:
    """An entry of `sys.meta_path` that acts on three of DGL's modules, and on nothing else."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name == "dgl" and not _is_only_asked_for():
            return _usable_dgl()
        if name == "dgl.backend":
            os.environ.setdefault("DGLBACKEND", "pytorch")  # else DGL warns and writes to the home folder
        if name == "dgl.graphbolt" and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _GraphBoltLoader(name, spec.origin)
            return spec
        return None


def install() -> None:
    """Stand ready for `import dgl`. This imports neither DGL nor torch."""
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)


def _is_only_asked_for() -> bool:
    """Whether a program is asking if DGL is there, which must get an answer and not an error."""
    import importlib.util
    import traceback

    asking = importlib.util.find_spec.__code__
    return any(frame.f_code is asking for frame, _ in traceback.walk_stack(sys._getframe()))


def _usable_dgl() -> ModuleSpec:
    from importlib.metadata import distributions

    others = [finder for finder in sys.meta_path if finder is not Finder]
    spec = next(filter(None, (finder.find_spec("dgl", None) for finder in others)), None)
    if spec is None or spec.origin is None:  # a bare folder named dgl has no origin
        raise NoDGLError("This needs DGL, which is not installed.")
    for found in distributions(name="dgl", path=[spec.origin.rsplit(os.sep, 2)[0]]):
        if found.version.startswith("0."):
            raise NoDGLError(f"DGL {found.version} is installed, which is far too old.")
    return spec
