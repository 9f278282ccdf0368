"""The choices of --decoder, one a file: `build(options)`, the `WIDEST` useful vectors, Adagrad's `RATE`."""

import importlib
import pkgutil
from types import ModuleType

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


def decoder_file(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
