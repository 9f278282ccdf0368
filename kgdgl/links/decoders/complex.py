"""--decoder complex."""

from kgdgl.links.options import LinkOptions
from kgdgl.nn import ComplEx

WIDEST, RATE = 1024, 0.3


def build(options: LinkOptions) -> ComplEx:
    return ComplEx()
