"""The pixel encodings that a backend converts for itself, and the arithmetic that it must use.

The network reads the last bit of each pixel. A textbook YUV conversion rounds otherwise than the
host's libraries, which moves a cell's probability by up to 0.07, so their rounding is copied.
"""

from typing import NamedTuple

import numpy as np

from srmgap.frames.arrays import Pixels
from srmgap.frames.formats import COLOURS, DEFAULT_COLOUR, PLANAR, YUV_FORMATS, buffer_shape
from srmgap.frames.frame import Frame
from srmgap.model.probe import luma_of

GPU_FORMATS = ("bgr", "bgrx", "nv12")
GPU_LUMA_FORMATS = ("gray", "bgr", "bgrx")  # for a one-channel network; YUV comes as gray
FRACTION_BITS = 20
CHROMA_CENTRE = 128
_ONE = 1 << FRACTION_BITS
_SWSCALE_BITS = 13
_RED_AND_BLUE_SHARES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


class Encoding(NamedTuple):
    """A pixel format, and for YUV its colour."""

    format: str = "bgr"
    colour: str = DEFAULT_COLOUR

    def __str__(self) -> str:
        return f"{self.format} {self.colour}" if self.format in YUV_FORMATS else self.format

    def array_shape(self, batch: int, height: int, width: int) -> tuple[int, ...]:
        """Of a batch with no padding: the input of a graph or of the kernels."""
        return batch, *buffer_shape(height, width, self.format)


BGR, GRAY = Encoding(), Encoding("gray")


def plain_encoding(channels: int) -> Encoding:
    """What a network with this many input channels reads with no conversion."""
    return GRAY if channels == 1 else BGR


def plain_frame(pixels: Pixels) -> Frame:
    """Of H x W x 3 BGR, or of H x W gray."""
    return Frame((pixels[..., None],), "gray") if pixels.ndim == 2 else Frame((pixels,))


def encodings(
    formats: tuple[str, ...] = GPU_FORMATS, colours: tuple[str, ...] = COLOURS
) -> list[Encoding]:
    return [
        Encoding(format, colour)
        for format in formats
        for colour in (colours if format in YUV_FORMATS else (DEFAULT_COLOUR,))
    ]


class YuvRule(NamedTuple):
    """A channel is the sum of a luma, a U and a V term, in fixed point, rounded down."""

    least_luma: int
    black: int
    luma_gain: int
    rounding: int  # added to the luma term
    kept_bits: int  # a mask on each term; swscale drops their fractions before it adds them
    u_gains: tuple[int, ...]  # for blue, green and red
    v_gains: tuple[int, ...]

    @property
    def drops_fractions(self) -> bool:
        return self.kept_bits != -1


def yuv_rule(colour: str) -> YuvRule:
    """OpenCV's for limited-range BT.601, and for the rest swscale's on x86."""
    if colour == DEFAULT_COLOUR:
        u, v = _fixed(FRACTION_BITS, 2.018, -0.391, 0), _fixed(FRACTION_BITS, 0, -0.813, 1.596)
        return YuvRule(16, 16, _fixed(FRACTION_BITS, 1.164)[0], _ONE // 2, -1, u, v)
    matrix, _, is_full = colour.partition("-")
    red, blue = _RED_AND_BLUE_SHARES[matrix]
    green = 1 - red - blue
    black, luma, chroma = (0, 1.0, 1.0) if is_full else (16, 255 / 219, 255 / 224)
    to_blue, to_red = 2 * (1 - blue) * chroma, 2 * (1 - red) * chroma
    u = _fixed(_SWSCALE_BITS, to_blue, -to_blue * blue / green, 0)
    v = _fixed(_SWSCALE_BITS, 0, -to_red * red / green, to_red)
    return YuvRule(0, black, _fixed(_SWSCALE_BITS, luma)[0], 0, -_ONE, u, v)


def nv12_to_bgr(luma: Pixels, chroma: Pixels, colour: str) -> Pixels:
    """The rule in numpy: what a backend's conversion is checked against."""
    rule = yuv_rule(colour)
    level = np.maximum(luma[..., None].astype(np.int32), rule.least_luma) - rule.black
    total = (level * rule.luma_gain + rule.rounding) & rule.kept_bits
    for start, gains in enumerate((rule.u_gains, rule.v_gains)):
        plane = chroma[:, start::2, None].repeat(2, 0).repeat(2, 1).astype(np.int32)
        total = total + ((plane - CHROMA_CENTRE) * gains & rule.kept_bits)
    return np.asarray((total >> FRACTION_BITS).clip(0, 255), np.uint8)


def encoded(picture: Pixels, encoding: Encoding) -> tuple[Frame, Pixels]:
    """A frame with this picture's edges and grain, to check with, and the pixels that it means.

    The picture and those pixels are H x W x 3 BGR, or H x W for a one-channel network.
    """
    format, is_luma = encoding.format, picture.ndim == 2
    bgr = np.dstack([~picture, picture, picture // 2 + 40]) if is_luma else picture
    if format == "gray":
        gray = bgr[..., 1:2].copy()
        return Frame((gray,), format), picture if is_luma else gray.repeat(3, 2)
    if format not in YUV_FORMATS:
        pixels = bgr if format.startswith("bgr") else bgr[..., ::-1].copy()
        pixels = np.dstack([pixels, ~bgr[..., 0]]) if format.endswith("x") else pixels
        return Frame((pixels,), format), luma_of(bgr) if is_luma else bgr
    even = bgr[: len(bgr) // 2 * 2, : bgr.shape[1] // 2 * 2]
    luma, chroma = even[..., 1].copy(), even[::2, ::2, ::2].reshape(len(even) // 2, -1) // 2 + 64
    meant = luma if is_luma else nv12_to_bgr(luma, chroma, encoding.colour)
    return Frame(_from_nv12(luma, chroma, format), *encoding), meant


def _from_nv12(luma: Pixels, chroma: Pixels, format: str) -> tuple[Pixels, ...]:
    u, v = chroma[:, ::2], chroma[:, 1::2]
    if format == "i420":
        return luma, u.copy(), v.copy()
    if format in PLANAR:
        return luma, chroma if format == "nv12" else np.dstack([v, u]).reshape(chroma.shape)
    pair = luma, chroma.repeat(2, 0)
    return (np.dstack(pair if format == "yuyv" else pair[::-1]),)


def _fixed(bits: int, *gains: float) -> tuple[int, ...]:
    return tuple(round(gain * (1 << bits)) << (FRACTION_BITS - bits) for gain in gains)
