"""decoder=MyDecoder()."""

from kgdgl.links.options import LinkOptions
from kgdgl.nn.own_decoder import OwnDecoder
from kgdgl.nn.own_part import working_copy
from kgdgl.own import Own

WIDEST, RATE = 256, 0.1


def build(options: LinkOptions) -> OwnDecoder:
    assert isinstance(options.decoder, Own) and options.dim
    decoder = OwnDecoder(working_copy(options.decoder), options.dim)
    decoder.try_out()
    return decoder
