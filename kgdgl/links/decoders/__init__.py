"""The choices of --decoder, one a file: `build(options)`, the `WIDEST` useful vectors, Adagrad's `RATE`."""

import importlib
import pkgutil
from types import ModuleType

from kgdgl.errors import InputError
from kgdgl.own import Own

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__) if module.name != "_own")


def decoder_file(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{'_own' if isinstance(name, Own) else name}")


def require_decoder(own: Own) -> None:
    from kgdgl.nn.decoder import Decoder

    if not isinstance(own.part, Decoder):
        raise InputError(
            f"The option decoder must be one of {', '.join(NAMES)}, or subclass kgdgl.nn.Decoder, "
            f"which {own} does not."
        )
