"""A pydicom decoding plugin on imagecodecs, for the JPEG family.

One permissively licensed library covers 12-bit JPEG, lossless JPEG, JPEG-LS, JPEG 2000 and HTJ2K. It
releases the interpreter lock, and reports a damaged stream as an exception instead of ending the process.
"""

from functools import cache

import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

_JPEG_FAMILY = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_PLUGIN = "imagecodecs"

# pydicom asks a plugin's module for these two names.
DECODER_DEPENDENCIES = dict.fromkeys(_JPEG_FAMILY, (_PLUGIN,))


def is_available(syntax: str) -> bool:
    return syntax in _JPEG_FAMILY


@cache
def decoder_for(syntax: uid.UID) -> Decoder:
    """The decoder of a transfer syntax. Raises `NotImplementedError` if there is none."""
    from pydicom.pixels import get_decoder

    if not is_available(syntax):
        return get_decoder(syntax)
    # A decoder of our own leaves pydicom's shared ones as the host program set them up.
    decoder = Decoder(syntax)
    decoder.add_plugin(_PLUGIN, (__name__, decode_frame.__name__))
    return decoder


def decode_frame(stream: bytes, runner: DecodeRunner) -> bytes:
    import imagecodecs

    colour = runner.samples_per_pixel > 1
    if runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        frame = imagecodecs.jpeg2k_decode(stream)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        frame = imagecodecs.jpegls_decode(stream)
    else:
        # Naming one space on both sides turns the library's conversion off; pydicom follows the header.
        space = ("RGB" if runner.photometric_interpretation == "RGB" else "YCBCR") if colour else None
        frame = imagecodecs.jpeg8_decode(stream, colorspace=space, outcolorspace=space)
    if colour:
        runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", frame.dtype.itemsize * 8)
    return bytes(np.ascontiguousarray(frame).data)
