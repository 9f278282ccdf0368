"""--decoder rotate."""

from kgdgl.links.options import LinkOptions
from kgdgl.nn import RotatE

WIDEST, RATE = 256, 0.1


def build(options: LinkOptions) -> RotatE:
    return RotatE(options.margin)
