"""Trying lattices on histograms of DCT coefficients."""

from functools import reduce

from srmgap.checks.kernels.layout import GAIN_STEP, LEVELS, MOST_LANES
from srmgap_export.checks.lanes import WORD, Floats, Kernel, Lanes, Variable, Words, dot
from srmgap_export.cpu.language import FLOAT, Int

_LEAST_GAIN = 12.0  # nats, by which a lattice must explain a histogram better than none does
# A lattice's gaps must be emptier than the points beyond them: by this share, which a smooth
# histogram never shows, and by this many standard errors, which a sparse one does not.
_LEAST_DEPTH, _SURENESS = 0.3, 4.0


def find_best_gains(
    k: Kernel, histograms: Words, count: Int, gains: Floats, lattices: Int, best: Floats
) -> None:
    """Raise each histogram's best gain. `gains` is levels x lattices, a multiple of GAIN_STEP."""
    starts = range(0, GAIN_STEP // MOST_LANES * k.lanes, k.lanes)
    with k.loop(0, lattices, starts.stop) as first, k.loop(0, count) as n:
        sums, counts = [Variable(k.full(0, k.lanes)) for _ in starts], histograms + n * LEVELS
        # Most levels are empty.
        with k.loop(0, LEVELS, k.lanes) as low, k.each_lane(counts.load(low, k.lanes) > 0) as lane:
            row = gains + (low + lane) * lattices + first
            for at, so_far in zip(starts, sums, strict=True):
                so_far.now += row.load(at, k.lanes) * counts[low + lane].to(FLOAT)
        highest = reduce(Lanes.at_least, (so_far.now for so_far in sums))
        best[n] = highest.folded(Lanes.at_least).at_least(best[n])


def find_best_lattices(
    k: Kernel, histograms: Floats, count: Int, tables: Floats, lattices: Int, best: Words
) -> None:
    """For each histogram, the lattice that explains it best, or -1 if none does.

    `tables` is 3 x lattices x levels: gains, gaps, and the room in the gaps.
    """
    with k.loop(0, count) as n:
        counts = [histograms.load(n * LEVELS + at, k.lanes) for at in range(0, LEVELS, k.lanes)]
        record = Variable(k.full(_LEAST_GAIN))
        best[n] = k.full(-1, 1, WORD)

        def applied(row: Int) -> Lanes:
            loaded = (tables.load(row * LEVELS + at, k.lanes) for at in range(0, LEVELS, k.lanes))
            return dot(counts, loaded).sum()

        with k.loop(0, lattices) as lattice:
            gain = applied(lattice)
            with k.when((gain > record.now).any()):
                in_gaps, room = applied(lattices + lattice), applied(lattices * 2 + lattice)
                needed = ((room + in_gaps).sqrt() * _SURENESS).at_least(room * _LEAST_DEPTH)
                with k.when((room - in_gaps > needed).any()):
                    record.now, best[n] = gain, k.full(lattice, 1, WORD)
