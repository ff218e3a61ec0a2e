"""Grouping keypoint pairs into affine motions. Places and rotations are complex numbers."""

from collections.abc import Callable
from typing import NamedTuple

from srmgap_export.checks.lanes import WORD, Bytes, Complex, Floats, Kernel, Lanes, Variable
from srmgap_export.cpu.language import BYTE, Int

_MOST_MISS = 2.5  # pixels by which two keypoints on the same detail may differ
# One pair gives its rotation only roughly, so a seed's aim is this much worse for each pixel away,
# and is of no use past _SEEDS_REACH.
_MISS_A_PIXEL, _SEEDS_REACH = 0.15, 100
_MOST_TWIST = 0.4  # between the rotations of pairs that agree: 23 degrees, or a level and a half
_REFITS = 3  # each fit reaches further pairs, which make a better fit
# A fit is drawn to the seed's rotation, and away from shear, as by a point 4 and 12 pixels out.
# They decide it while the pairs are few or in a line.
_LOOSE_HOLD, _FIRM_HOLD = 4**2, 12**2


class _Pair(NamedTuple):
    here: Complex
    there: Complex
    rotation: Complex
    hand: Lanes  # -1 if it is mirrored, and 1 if not


class _Affine(NamedTuple):
    """`there = a here + b conj(here) + c`."""

    a: Complex
    b: Complex
    c: Complex


class _Pairs(NamedTuple):
    k: Kernel
    table: Floats  # a row for each real and imaginary part of a _Pair
    length: Int

    def read(self, at: Int, count: int) -> _Pair:
        rows = [self.table.load(self.length * row + at, count) for row in range(7)]
        return _Pair(Complex(*rows[:2]), Complex(*rows[2:4]), Complex(*rows[4:6]), rows[6])

    def sums(
        self, chosen: Bytes, terms: Callable[[_Pair], list[Complex]], count: int
    ) -> list[Complex]:
        """Of `count` terms, over the chosen pairs."""
        k = self.k
        parts = [Variable(k.full(0, k.lanes)) for _ in range(2 * count)]
        with k.loop(0, self.length, k.lanes) as at:
            found = [
                part for term in terms(self.read(at, k.lanes)) for part in (term.real, term.imag)
            ]
            for so_far, part in zip(parts, found, strict=True):
                so_far.now += part.where(chosen.load(at, k.lanes) > 0, 0)
        return [Complex(parts[n].now.sum(), parts[n + 1].now.sum()) for n in range(0, 2 * count, 2)]


def find_agreement(k: Kernel, table: Floats, length: Int, seeds: Int, agrees: Bytes) -> None:
    """Seeds x pairs: whether a pair lies where that seed's rotation would put it."""
    pairs = _Pairs(k, table, length)
    with k.loop(0, seeds) as number, k.loop(0, length, k.lanes) as at:
        seed, pair = pairs.read(number, 1), pairs.read(at, k.lanes)
        offset = pair.here - seed.here
        aim = seed.there + seed.rotation * Complex(offset.real, offset.imag * seed.hand)
        reach = abs(offset)
        is_near = (abs(aim - pair.there) < reach * _MISS_A_PIXEL + _MOST_MISS) & (
            reach < _SEEDS_REACH
        )
        is_aligned = abs(pair.rotation - seed.rotation) < abs(seed.rotation) * _MOST_TWIST
        agrees[number * length + at] = is_near & is_aligned & (pair.hand * seed.hand > 0)


def take_motion(
    k: Kernel,
    table: Floats, length: Int, seeds: Int, agrees: Bytes, unused: Bytes,
    members: Bytes, close: Bytes, matrix: Floats,
) -> None:  # fmt: skip
    """The motion of the unused seed that most unused pairs agree with, and its members.

    They are then used. The table's second half holds the pairs of its first, backwards.
    """
    pairs, number = _Pairs(k, table, length), _best_seed(k, length, seeds, agrees, unused)
    seed, agreeing = pairs.read(number, 1), agrees + number * length
    with k.loop(0, length, k.lanes) as at:
        members[at] = agreeing.load(at, k.lanes) & unused.load(at, k.lanes)
    with k.loop(0, _REFITS):
        a, b, c = _fit(pairs, members, seed)
        matrix_rows = zip(
            *((part.real, part.imag) for part in (a + b, (a - b).turned(), c)), strict=True
        )
        for place, entry in enumerate(entry for row in matrix_rows for entry in row):
            matrix[place] = entry
        reached = Variable(k.full(0, k.lanes, BYTE))
        with k.loop(0, length, k.lanes) as at:
            pair = pairs.read(at, k.lanes)
            miss = abs(a * pair.here + b * pair.here.conjugate() + c - pair.there)
            is_close = (miss < _MOST_MISS) & (pair.hand * seed.hand > 0)
            close[at] = is_close.to(BYTE) & unused.load(at, k.lanes)
            reached.now |= close.load(at, k.lanes)
        with k.when((reached.now > 0).any()), k.loop(0, length, k.lanes) as at:
            members[at] = close.load(at, k.lanes)
    with k.loop(0, length // 2, k.lanes) as at:
        ways = at, at + length // 2
        forwards, backwards = (
            agreeing.load(way, k.lanes) & unused.load(way, k.lanes) | members.load(way, k.lanes)
            for way in ways
        )
        for way in ways:
            unused[way] = unused.load(way, k.lanes).where((forwards | backwards) < 1, 0)


def _best_seed(k: Kernel, length: Int, seeds: Int, agrees: Bytes, unused: Bytes) -> Int:
    best, most = (Variable(k.full(0, 1, WORD)) for _ in range(2))
    with k.loop(0, seeds) as number, k.when((unused[number] > 0).any()):
        votes = Variable(k.full(0, k.lanes, WORD))
        with k.loop(0, length, k.lanes) as at:
            votes.now += (agrees.load(number * length + at, k.lanes) & unused.load(at, k.lanes)).to(
                WORD
            )
        with k.when((votes.now.sum() > most.now).any()):
            best.now, most.now = k.full(number, 1, WORD), votes.now.sum()
    return best.now.index()


def _fit(pairs: _Pairs, members: Bytes, seed: _Pair) -> _Affine:
    """Least squares, drawn to the seed's rotation."""
    full = pairs.k.full
    count, start, end = pairs.sums(
        members, lambda pair: [Complex(full(1), full(0)), pair.here, pair.there], 3
    )
    start, end = start / count.real, end / count.real

    def products(pair: _Pair) -> list[Complex]:
        z, w = pair.here - start, pair.there - end
        return [z.conjugate() * z, z * z, z.conjugate() * w, z * w]

    spread, skew, want_a, want_b = pairs.sums(members, products, 4)
    # The term that the seed's rotation belongs to is held loosely, and the other near zero.
    sides = seed.hand > 0, seed.hand < 0
    weight_a, weight_b = (spread.real + full(_LOOSE_HOLD).where(own, _FIRM_HOLD) for own in sides)
    pull_a, pull_b = (seed.rotation * full(_LOOSE_HOLD).where(own, 0) for own in sides)
    want_a, want_b = want_a + pull_a, want_b + pull_b
    # Taken apart, so that members in a line leave the holds, which rounding would lose.
    excess = ((spread.real - abs(skew)) * (spread.real + abs(skew))).at_least(0)
    determinant = excess + spread.real * (_LOOSE_HOLD + _FIRM_HOLD) + _LOOSE_HOLD * _FIRM_HOLD
    a = (want_a * weight_b - want_b * skew.conjugate()) / determinant
    b = (want_b * weight_a - want_a * skew) / determinant
    return _Affine(a, b, end - a * start - b * start.conjugate())
