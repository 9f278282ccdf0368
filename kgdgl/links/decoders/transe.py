"""--decoder transe."""

from kgdgl.links.options import LinkOptions
from kgdgl.nn import TransE

WIDEST, RATE = 256, 0.1


def build(options: LinkOptions) -> TransE:
    return TransE(options.margin)
