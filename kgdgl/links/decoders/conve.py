"""--decoder conve."""

from kgdgl.links.options import LinkOptions
from kgdgl.nn import ConvE

WIDEST, RATE = 128, 0.1


def build(options: LinkOptions) -> ConvE:
    assert options.dim
    return ConvE(options.dim, options.filters, options.kernel_size, options.decoder_dropout)
