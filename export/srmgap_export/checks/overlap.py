"""Comparing a window of a picture with the place to which a motion carries it.

A motion is six floats, the rows of a 2 x 3 matrix.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

from srmgap.checks.kernels.layout import WINDOW, Measures
from srmgap_export.checks.lanes import (
    WORD,
    Bytes,
    Floats,
    Kernel,
    Lanes,
    Variable,
    Words,
    dot,
    total,
)
from srmgap_export.checks.sampling import Plane
from srmgap_export.cpu.language import BYTE, FLOAT, Int

_ALIGNING_STEPS = 4  # from within two pixels, more add nothing
_LEAST_GROWTH, _MOST_GROWTH = 0.6, 1.6  # of area, past which an alignment has run away
_ALIKE = 0.75  # correlation: a copy's detail keeps this much through a JPEG save
_MOST_CORRELATION = 0.999  # Fisher's z of 1 is infinite
_NOISE_ENERGY, _NOISE_SLOPES = 0.1, 0.5  # what a flat area has: they keep it from counting
_LEAST_WEIGHT = 1e-6  # so that a region with no corner still has a mean
_HALF = WINDOW // 2


class _Motion(NamedTuple):
    entries: Sequence[Lanes]

    @classmethod
    def read(cls, matrix: Floats) -> "_Motion":
        return cls([matrix[at] for at in range(6)])

    def carry(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        a, b, right, c, d, down = self.entries
        return a * x + (b * y + right), c * x + (d * y + down)

    def after(self, first: "_Motion") -> "_Motion":
        a, b, _, c, d, _ = self.entries
        p, q, right, r, s, down = first.entries
        x, y = self.carry(right, down)
        return _Motion([a * p + b * r, a * q + b * s, x, c * p + d * r, c * q + d * s, y])

    def growth(self) -> Lanes:
        a, b, _, c, d, _ = self.entries
        return a * d - b * c


def align(
    k: Kernel,
    smooth: Floats, height: Int, width: Int,
    left: Int, top: Int, columns: Int, rows: Int,
    seen: Floats, pitch: Int, matrix: Floats,
) -> None:  # fmt: skip
    """Refine the motion to raise the window's correlation (Evangelidis and Psarakis, 2008).

    It is left as it was if that fails. `seen` has room for the window and a pixel around it.
    """
    plane, given = Plane(smooth, height, width), _Motion.read(matrix)
    entries = [Variable(entry) for entry in given.entries]
    has_failed = Variable(k.full(0))
    # Places and grays are measured from the window's centre, or float32 would lose the sums.
    centre_x, centre_y = left + columns // 2, top + rows // 2
    gray = smooth[centre_y * width + centre_x]
    with k.loop(0, _ALIGNING_STEPS):
        motion = _Motion([entry.now for entry in entries])
        with k.loop(0, rows + 2) as y, k.loop(0, columns + 2, k.lanes) as x:
            place = motion.carry(k.counting() + (left + x - 1), k.full(top + y - 1))
            seen[y * pitch + x] = plane.at(k, *place) - gray
        pairs = list(combinations_with_replacement(range(9), 2))
        sums = {pair: Variable(k.full(0, k.lanes)) for pair in pairs}
        with k.loop(0, rows) as y, k.loop(0, columns, k.lanes) as x:
            at = seen + (y + 1) * pitch + x + 1
            dx = (at.load(1, k.lanes) - at.load(-1, k.lanes)) * 0.5
            dy = (at.load(pitch, k.lanes) - at.load(pitch * -1, k.lanes)) * 0.5
            u, v = k.counting() + (left + x - centre_x), k.full(top + y - centre_y)
            own = smooth.load((top + y) * width + left + x, k.lanes) - gray
            terms = [k.full(1), dx * u, dx * v, dx, dy * u, dy * v, dy, at.load(0, k.lanes), own]
            terms = [term.where(k.counting() < columns - x, 0) for term in terms]
            for one, other in pairs:
                sums[one, other].now += terms[one] * terms[other]
        (a, b, right, c, d, down), agreement = _step({at: sums[at].now.sum() for at in pairs})
        has_failed.now = has_failed.now.where(agreement > 0, 1)
        right, down = right - a * centre_x - b * centre_y, down - c * centre_x - d * centre_y
        nudged = motion.after(_Motion([a + 1, b, right, c, d + 1, down]))
        for entry, value in zip(entries, nudged.entries, strict=True):
            entry.now = value
    growth = _Motion([entry.now for entry in entries]).growth() / given.growth()
    with k.when(((has_failed.now < 1) & (growth > _LEAST_GROWTH) & (growth < _MOST_GROWTH)).any()):
        for number, entry in enumerate(entries):
            matrix[number] = entry.now


def _step(sums: dict[tuple[int, int], Lanes]) -> tuple[list[Lanes], Lanes]:
    """From the products of a constant, six slopes, the moved window and the window itself.

    Gauss-Jordan elimination of the first seven leaves the step, and what the two windows share.
    """
    table = [[sums[min(row, column), max(row, column)] for column in range(9)] for row in range(9)]
    moved, own = 7, 8
    for pivot in range(moved):
        unit = [entry / table[pivot][pivot] for entry in table[pivot]]
        table = [[a - b * row[pivot] for a, b in zip(row, unit, strict=True)] for row in table]
        table[pivot] = unit
    gain = table[moved][moved] / table[moved][own]
    return [gain * row[own] - row[moved] for row in table[1:moved]], table[moved][own]


def correlate(
    k: Kernel,
    fine: Floats, height: Int, width: Int,
    left: Int, top: Int, columns: Int, rows: Int,
    matrix: Floats, work: Floats, pitch: Int, correlation: Floats, alike: Bytes,
) -> None:  # fmt: skip
    """Around each pixel of the window, how well its detail correlates, and whether that is enough.

    `fine` has a blank border. `work` has room for twice WINDOW + 1 rows of `pitch`.
    """
    plane, motion = Plane(fine, height, width), _Motion.read(matrix)
    # Of products and of energies: the newest row, then the sums along each of the latest rows.
    products, energies = work, work + pitch * (WINDOW + 1)
    with k.loop(0, rows + 2 * _HALF) as y:
        with k.loop(0, columns + 2 * _HALF, k.lanes) as x:
            across, down = left + x - _HALF, top + y - _HALF
            own = fine.load(down * width + across, k.lanes)
            moved = plane.at(k, *motion.carry(k.counting() + across, k.full(down)))
            products[x], energies[x] = own * moved, own * own + moved * moved
        oldest = (y - y // WINDOW * WINDOW + 1) * pitch
        with k.loop(0, columns, k.lanes) as x:
            for part in products, energies:
                part[oldest + x] = total(part.load(x + dx, k.lanes) for dx in range(WINDOW))
            with k.when(y >= 2 * _HALF):
                product, energy = (
                    total(part.load(pitch * (row + 1) + x, k.lanes) for row in range(WINDOW))
                    for part in (products, energies)
                )
                at, found = (
                    (y - 2 * _HALF) * pitch + x,
                    product * 2 / (energy + _NOISE_ENERGY * WINDOW**2),
                )
                correlation[at], alike[at] = found, (found > _ALIKE).to(BYTE)


def measure(
    k: Kernel,
    fine: Floats, height: Int, width: Int, border: Int, pixels: Bytes,
    left: Int, top: Int, columns: Int, rows: Int,
    matrix: Floats, correlation: Floats, pitch: Int, region: Bytes,
    points: Words, count: Int, measures: Floats,
) -> None:  # fmt: skip
    """Sum `Measures` over points of a region, which are given from the window's corner.

    `pixels` is the BGR picture, which lacks `fine`'s border.
    """
    motion, sums = _Motion.read(matrix), [Variable(k.full(0)) for _ in Measures._fields]

    def colour(x: Lanes, y: Lanes) -> list[Lanes]:
        column, row = (
            (place - border).index().at_least(0).at_most(side - border * 2 - 1)
            for place, side in ((x, width), (y, height))
        )
        return [pixels[(row * (width - border * 2) + column) * 3 + c].to(FLOAT) for c in range(3)]

    with k.loop(0, count) as point:
        u, v = points[point * 2], points[point * 2 + 1]
        x, y = u + left, v + top
        weight = _cornerness(k, fine + y.index() * width + x.index(), width) + _LEAST_WEIGHT
        alike = correlation[v.index() * pitch + u.index()].at_most(_MOST_CORRELATION)
        fishers_z = ((alike + 1) / (k.full(1) - alike)).log() * 0.5
        twin_x, twin_y = (
            (place + 0.5).at_least(0).at_most(side).to(WORD)
            for place, side in zip(
                motion.carry(x.to(FLOAT), y.to(FLOAT)), (width, height), strict=True
            )
        )
        shared = Variable(k.full(0))
        u, v = twin_x - left, twin_y - top
        with k.when(((u >= 0) & (u < columns) & (v >= 0) & (v < rows)).any()):
            shared.now = region[v.index() * columns + u.index()].to(FLOAT)
        tints = [a - b for a, b in zip(colour(x, y), colour(twin_x, twin_y), strict=True)]
        for so_far, more in zip(
            sums, [weight, fishers_z * weight, shared.now, *tints], strict=True
        ):
            so_far.now += more
    for at, so_far in enumerate(sums):
        measures[at] = so_far.now


def _cornerness(k: Kernel, centre: Floats, width: Int) -> Lanes:
    """0 on a straight edge, which matches itself under any shift along it; 1 in texture."""
    corner, lanes = centre + (width + 1) * -_HALF, WINDOW + 1
    dx, dy = (
        [
            corner.load(width * y + step, lanes) - corner.load(width * y - step, lanes)
            for y in range(WINDOW)
        ]
        for step in (1, width)
    )
    xx, yy, xy = (
        (sums.sum() - sums[WINDOW]) * (1 / WINDOW**2)
        for sums in (dot(dx, dx), dot(dy, dy), dot(dx, dy))
    )
    return ((xx * yy - xy * xy) * 4 / ((xx + yy) * (xx + yy) + _NOISE_SLOPES)).at_least(0)
