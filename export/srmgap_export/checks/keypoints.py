"""Finding keypoints in one size of a picture, and describing them."""

import math
from functools import reduce
from itertools import accumulate

from srmgap.checks.kernels.layout import ANGLES, EVEN, HARMONICS, ODD, PEAK_MARGIN, RADII
from srmgap_export.checks.lanes import Complex, Floats, Kernel, Lanes, Variable, Words, dot, total
from srmgap_export.checks.sampling import Plane
from srmgap_export.cpu.language import Int

_LEAST_RESPONSE = 2.0  # a weaker peak is noise on a flat area
_EDGE_PENALTY = 0.12  # a point on an edge looks like every other point along it
_PEAK_REACH = 2  # pixels on each side that a peak must top
# Higher harmonics are weaker in photos, and say more, so each is weighted by its order.
_WEIGHT_OF_THE_MEAN = 0.7
_TINY = 1e-6  # keeps a flat patch from dividing by zero


def find_peaks(
    k: Kernel,
    smooth: Floats,
    height: Int,
    width: Int,
    response: Floats,
    peaks: Floats,
    count: Words,
) -> None:
    """Blobs and saddles: x, y and strength of each peak of the Hessian's determinant.

    `response` has room for the picture, a row and two vectors; `peaks`, for every pixel.
    """
    with k.sweep(width + 1, (height - 1) * width - 1, k.lanes) as at:
        around = [
            [smooth.load(at + width * y + x, k.lanes) for x in (-1, 0, 1)] for y in (-1, 0, 1)
        ]
        response[at] = _response(around)
    reach = range(-_PEAK_REACH, _PEAK_REACH + 1)
    tallest = response + height * width  # of each column, near the row in hand
    found = Variable(k.full(0, 1, count.element))
    with k.loop(PEAK_MARGIN, height - PEAK_MARGIN) as y:
        row = response + y * width
        with k.loop(0, width, k.lanes) as x:
            tallest[x] = reduce(Lanes.at_least, (row.load(x + width * dy, k.lanes) for dy in reach))
        with k.loop(PEAK_MARGIN, width - PEAK_MARGIN, k.lanes) as x:
            top = reduce(Lanes.at_least, (tallest.load(x + dx, k.lanes) for dx in reach))
            is_peak = row.load(x, k.lanes) >= top.at_least(_LEAST_RESPONSE)
            with k.each_lane(is_peak & (k.counting() < width - PEAK_MARGIN - x)) as lane:
                middle, entry = row + x + lane, peaks + found.now.index() * 3
                entry[0] = _vertex(middle[-1], middle[0], middle[1]) + (x + lane)
                entry[1] = _vertex(middle[width * -1], middle[0], middle[width]) + y
                entry[2] = middle[0]
                found.now += 1
    count[0] = found.now


def _response(around: list[list[Lanes]]) -> Lanes:
    """From Sobel's second derivatives of 3 x 3 pixels."""
    (a, b, c), (d, e, f), (g, h, i) = around
    corners = a + c + g + i - e * 4
    sides = (d + f - b - h) * 2
    xx, yy, xy = corners + sides, corners - sides, a + i - c - g
    return abs(xx * yy - xy * xy) - corners * corners * (4 * _EDGE_PENALTY)


def _vertex(before: Lanes, middle: Lanes, after: Lanes) -> Lanes:
    """How far from the middle the parabola through three values peaks."""
    return (after - before) / ((middle - before + (middle - after)) * 2 + _TINY)


def describe(
    k: Kernel, level: Floats, height: Int, width: Int, rings: Floats, table: Floats, count: Int
) -> None:
    """Fill in a keypoint table whose places are given. `rings` holds each sample's x and y."""
    plane, samples = Plane(level, height, width), k.scratch(len(RADII) * ANGLES * k.lanes)
    with k.loop(0, count, k.lanes) as first:
        x, y = table.load(first, k.lanes), table.load(first + count, k.lanes)
        with k.loop(0, len(RADII) * ANGLES) as n:
            samples[n * k.lanes] = plane.at(k, x + rings[n * 2], y + rings[n * 2 + 1])
        spectra = [_spectrum(k, samples + ring * ANGLES * k.lanes) for ring in range(len(RADII))]
        for row, values in enumerate(_upright(spectra), 2):
            table[count * row + first] = values


def _spectrum(k: Kernel, ring: Floats) -> list[Complex]:
    samples = [ring.load(n * k.lanes, k.lanes) for n in range(ANGLES)]
    # Opposite samples count alike in an even harmonic, and against each other in an odd one.
    opposites = list(zip(samples[: ANGLES // 2], samples[ANGLES // 2 :], strict=True))
    halves = [a + b for a, b in opposites], [a - b for a, b in opposites]
    spectrum = []
    for order in range(HARMONICS):
        angles = [-math.tau * order * n / ANGLES for n in range(ANGLES // 2)]
        half = halves[order % 2]
        spectrum.append(Complex(dot(half, map(math.cos, angles)), dot(half, map(math.sin, angles))))
    return spectrum


def _upright(spectra: list[list[Complex]]) -> list[Lanes]:
    """The direction in which a patch grows brighter, how clearly, and its descriptor from there."""
    slope = reduce(Complex.__add__, (spectrum[1] for spectrum in spectra))
    brighter = Complex(slope.real + _TINY, slope.imag * -1)
    turns = list(accumulate([brighter / abs(brighter)] * (HARMONICS - 1), Complex.__mul__))
    mean = total(spectrum[0].real for spectrum in spectra) * (1 / len(spectra))

    def term(ring: int, order: int) -> Complex:
        harmonic = spectra[ring][order]
        if not order:
            return Complex(harmonic.real - mean, harmonic.imag) * _WEIGHT_OF_THE_MEAN
        return harmonic * turns[order - 1] * order

    parts = [term(*which).imag for which in ODD] + [term(*which).real for which in EVEN]
    squares = dot(parts, parts)
    scale = squares.sqrt() / (squares + _TINY)
    clearness = abs(slope) * (1 / math.sqrt(len(RADII)))
    return [turns[0].real, turns[0].imag, *(values * scale for values in (clearness, *parts))]
