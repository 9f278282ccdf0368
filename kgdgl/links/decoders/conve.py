"""--decoder conve."""

from kgdgl.links.options import LinkOptions
from kgdgl.nn import ConvE

WIDEST, RATE = 128, 0.1


def build(options: LinkOptions) -> ConvE:
    assert options.dim
    decoder = ConvE(options.dim, options.filters, options.kernel_size, options.decoder_dropout)
    if options.loss == "binary":  # so that scores start near the biases, which hold the odds of an answer
        decoder.batch_norm.weight.detach().fill_(options.dim**-0.5)
    return decoder
