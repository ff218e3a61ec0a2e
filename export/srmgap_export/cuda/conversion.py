# mypy: disable-error-code="no-untyped-def,untyped-decorator,misc,assignment,var-annotated"
"""Kernels that turn a frame's bytes into centred FP16 pixels, reflected out to whole cells."""

import triton
import triton.language as tl

from srmgap import geometry
from srmgap.backends import encodings
from srmgap.backends.gpu import fused_plan as plan

STRIP, BAND = tl.constexpr(plan.CONVERTED_STRIP), tl.constexpr(plan.CONVERTED_BAND)
PIXEL, PAIR = tl.constexpr(plan.PIXEL), tl.constexpr(plan.PAIR)
LUMA_OF_BGR, LUMA_BITS = tl.constexpr(geometry.LUMA_OF_BGR), tl.constexpr(geometry.LUMA_BITS)
LUMA_ROUNDING = tl.constexpr(1 << geometry.LUMA_BITS - 1)
CENTRE = tl.constexpr(geometry.INPUT_CENTRE)
CHROMA_CENTRE = tl.constexpr(encodings.CHROMA_CENTRE)
FRACTION_BITS = tl.constexpr(encodings.FRACTION_BITS)


@triton.jit
def _reflected(position, length):
    """The lower bound serves only the columns of a last strip that are never stored."""
    return tl.maximum(tl.minimum(position, 2 * (length - 1) - position), 0)


@triton.jit
def _packed_pixels(source, rule, y, x, height, width, DEPTH: tl.constexpr):
    pixels = source + ((tl.program_id(2) * height + y) * width + x) * DEPTH
    return tl.load(pixels), tl.load(pixels + 1), tl.load(pixels + 2)


@triton.jit
def _nv12_pixels(source, rule, y, x, height, width, DEPTH: tl.constexpr):
    """`rule` holds the fields of an encodings.YuvRule, in order."""
    frame = source + tl.program_id(2) * (height // 2 * 3) * width
    chroma = frame + (height + y // 2) * width + (x & -2)
    u, v = tl.load(chroma).to(tl.int32), tl.load(chroma + 1).to(tl.int32)
    least, black, gain = tl.load(rule), tl.load(rule + 1), tl.load(rule + 2)
    rounding, kept = tl.load(rule + 3), tl.load(rule + 4)
    luma = tl.maximum(tl.load(frame + y * width + x).to(tl.int32), least)
    level = ((luma - black) * gain + rounding) & kept
    channels = ()
    for channel in tl.static_range(3):
        total = level
        if channel < 2:  # U adds nothing to red, nor V to blue
            total += (u - CHROMA_CENTRE) * tl.load(rule + 5 + channel) & kept
        if channel > 0:
            total += (v - CHROMA_CENTRE) * tl.load(rule + 8 + channel) & kept
        channels += (tl.minimum(tl.maximum(total >> FRACTION_BITS, 0), 255),)
    return channels


@triton.jit
def _convert(read, source, target, rule, rows, columns, height, width, DEPTH: tl.constexpr):
    x, top = tl.program_id(0) * STRIP + tl.arange(0, STRIP), tl.program_id(1) * BAND
    band = ()
    for row in tl.static_range(BAND):  # all loads before any store, so that they overlap
        y = _reflected(top + row, height)
        band += (read(source, rule, y, _reflected(x, width), height, width, DEPTH),)
    for row in tl.static_range(BAND):
        blue, green, red = band[row]
        pixels = tl.join(tl.join(blue, red), tl.join(green, tl.full((STRIP,), CENTRE, red.dtype)))
        start = ((tl.program_id(2) * rows + top + row) * columns + x[:, None]) * PIXEL
        centred = tl.reshape(pixels, (STRIP, PIXEL)).to(tl.float16) - CENTRE
        tl.store(target + start + tl.arange(0, PIXEL)[None, :], centred, x[:, None] < columns)


@triton.jit
def _luma(source, y, x, height, width, DEPTH: tl.constexpr):
    if DEPTH == 1:
        luma = tl.load(source + (tl.program_id(2) * height + y) * width + x).to(tl.int32)
    else:
        pixels = _packed_pixels(source, None, y, x, height, width, DEPTH)
        luma = tl.full(x.shape, LUMA_ROUNDING, tl.int32)
        for channel in tl.static_range(3):
            luma += pixels[channel].to(tl.int32) * LUMA_OF_BGR[channel]
        luma >>= LUMA_BITS
    return luma


@triton.jit
def _convert_to_pairs(source, target, rows, columns, height, width, DEPTH: tl.constexpr):
    x, top = tl.program_id(0) * STRIP + tl.arange(0, STRIP), tl.program_id(1) * BAND
    pairs, band = rows // PAIR + 1, ()
    for row in tl.static_range(BAND * PAIR):
        y = top * PAIR + row - 1
        luma = _luma(source, _reflected(y, height), _reflected(x, width), height, width, DEPTH)
        band += (tl.where((y >= 0) & (y < rows), luma.to(tl.float16) - CENTRE, 0),)
    for pair in tl.static_range(BAND):
        start = ((tl.program_id(2) * pairs + top + pair) * columns + x[:, None]) * PAIR
        exists = x[:, None] < tl.where(top + pair < pairs, columns, 0)
        both = tl.join(band[pair * PAIR], band[pair * PAIR + 1])
        tl.store(target + start + tl.arange(0, PAIR)[None, :], both, exists)


@triton.jit
def bgr(source, target, weights, bias, rows, columns, band, height, width):
    _convert(_packed_pixels, source, target, weights, rows, columns, height, width, 3)


@triton.jit
def bgrx(source, target, weights, bias, rows, columns, band, height, width):
    _convert(_packed_pixels, source, target, weights, rows, columns, height, width, 4)


@triton.jit
def nv12(source, target, weights, bias, rows, columns, band, height, width):
    _convert(_nv12_pixels, source, target, weights, rows, columns, height, width, 1)


@triton.jit
def gray_luma(source, target, weights, bias, rows, columns, band, height, width):
    _convert_to_pairs(source, target, rows, columns, height, width, 1)


@triton.jit
def bgr_luma(source, target, weights, bias, rows, columns, band, height, width):
    _convert_to_pairs(source, target, rows, columns, height, width, 3)


@triton.jit
def bgrx_luma(source, target, weights, bias, rows, columns, band, height, width):
    _convert_to_pairs(source, target, rows, columns, height, width, 4)


KERNELS = bgr, bgrx, nv12, gray_luma, bgr_luma, bgrx_luma
