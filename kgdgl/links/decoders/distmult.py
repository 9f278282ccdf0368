"""--decoder distmult."""

from kgdgl.links.options import LinkOptions
from kgdgl.nn import DistMult

WIDEST, RATE = 1024, 0.3


def build(options: LinkOptions) -> DistMult:
    return DistMult()
