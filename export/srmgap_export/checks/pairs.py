"""Comparing every keypoint with every other, a tile at a time. The whole table is never held."""

from collections.abc import Iterator
from functools import reduce
from itertools import product

from srmgap.checks.kernels.layout import (
    DESCRIPTOR,
    INDEX_BITS,
    LEAST_SHIFT,
    ODD,
    SLOPE,
    TABLE_ROWS,
    UNLIKE,
)
from srmgap_export.checks.lanes import WORD, Floats, Kernel, Lanes, Variable, Words
from srmgap_export.cpu.language import Int

Tile = list[list[Variable]]
_INDEX = 2**INDEX_BITS - 1


class _Panel:
    """A few vectors of keypoints, held in the nearest cache while all the others pass by."""

    def __init__(self, k: Kernel) -> None:
        self._k = k
        # A tile's sums stay in registers: AVX-512 has 32, and the others may have only 16.
        self.rows, vectors = (8, 3) if k.lanes == 16 else (4, 3)
        self.width = vectors * k.lanes
        self.starts = range(0, self.width, k.lanes)
        self._held = k.scratch(TABLE_ROWS * self.width)

    def hold(self, table: Floats, count: Int) -> None:
        with self._k.loop(0, TABLE_ROWS) as row:
            for start in self.starts:
                self._held[row * self.width + start] = table.load(
                    row * count + start, self._k.lanes
                )

    def unlikeness(self, others: Floats, count: Int) -> Tile:
        """One minus the correlation with `rows` others, mirrored or not, whichever fits better."""
        k = self._k
        tile = [[Variable(k.full(0, k.lanes)) for _ in self.starts] for _ in range(self.rows)]

        def subtract_products(first: int, last: int) -> None:
            with k.loop(first, last) as row:
                for other, (column, start) in product(range(self.rows), enumerate(self.starts)):
                    held = self._held.load(row * self.width + start, k.lanes)
                    tile[other][column].now -= held * others[row * count + other]

        subtract_products(DESCRIPTOR, DESCRIPTOR + len(ODD))
        for sums in (sums for row in tile for sums in row):
            sums.now = k.full(1) - abs(sums.now)
        subtract_products(DESCRIPTOR + len(ODD), TABLE_ROWS)
        return tile

    def places(self) -> Iterator[tuple[Lanes, Lanes]]:
        return _places(self._k, self._held, self.width, self.starts)


def _places(
    k: Kernel, table: Floats, count: Int | int, starts: range
) -> Iterator[tuple[Lanes, Lanes]]:
    return ((table.load(at, k.lanes), (table + count).load(at, k.lanes)) for at in starts)


def _hide_neighbours(
    tile: Tile, places: list[tuple[Lanes, Lanes]], others: Floats, count: Int
) -> None:
    for other, row in enumerate(tile):
        for sums, (x, y) in zip(row, places, strict=True):
            apart = abs(x - others[other]).at_least(abs(y - others[count + other]))
            sums.now = sums.now.where(apart >= LEAST_SHIFT, UNLIKE)


def find_twins(
    k: Kernel, table: Floats, count: Int, nearest: Int, furthest: Int, limit: Floats, best: Words
) -> None:
    """Lower each keypoint's least unlikeness, by the keypoints so many columns away from it.

    `best` holds a float's bits, with the twin's column in the lowest, so one comparison keeps both.
    Unlikeness over `limit` may be missed. The columns are in order of slope.
    """
    panel, slopes = _Panel(k), table + count * SLOPE
    with k.loop(nearest, count, panel.width) as left:
        panel.hold(table + left, count)
        # The table is symmetric, so the half above its diagonal serves both ways.
        with k.loop(
            (left + panel.width - furthest).at_least(0), left + panel.width - nearest, panel.rows
        ) as top:
            gap = (slopes[left] - slopes[top + (panel.rows - 1)]).at_least(0)
            with k.when((gap * gap < limit[0] * 2).any()):
                tile = panel.unlikeness(table + top, count)
                with k.when((reduce(Lanes.at_most, _lowest(tile)) < limit[0]).any()):
                    _hide_neighbours(tile, list(panel.places()), table + top, count)
                    _record(k, tile, best, top, left)


def _record(k: Kernel, tile: Tile, best: Words, top: Int, left: Int) -> None:
    bits = [[sums.now.bits_as(WORD) & ~_INDEX for sums in row] for row in tile]
    for row, vectors in enumerate(bits):
        marked = (v | k.counting(WORD) + (left + n * k.lanes) for n, v in enumerate(vectors))
        _lower(best + top + row, reduce(Lanes.at_most, marked).folded(Lanes.at_most))
    for column, each_row in enumerate(zip(*bits, strict=True)):
        marked = (vector | top + row for row, vector in enumerate(each_row))
        _lower(best + left + column * k.lanes, reduce(Lanes.at_most, marked))


def find_runners_up(
    k: Kernel, table: Floats, count: Int, chosen: Floats, twins: Floats, length: Int, least: Floats
) -> None:
    """Lower the least unlikeness of each of the `chosen`, by keypoints clear of it and its twin."""
    panel = _Panel(k)
    with k.loop(0, length, panel.width) as left:
        panel.hold(chosen + left, length)
        records = [least + left + start for start in panel.starts]
        with k.loop(0, count, panel.rows) as top:
            tile = panel.unlikeness(table + top, count)
            both = zip(_lowest(tile), records, strict=True)
            with k.when(reduce(Lanes.__or__, (a < b.load(0, k.lanes) for a, b in both)).any()):
                for places in panel.places(), _places(k, twins + left, length, panel.starts):
                    _hide_neighbours(tile, list(places), table + top, count)
                for values, record in zip(_lowest(tile), records, strict=True):
                    _lower(record, values)


def _lowest(tile: Tile) -> list[Lanes]:
    """Down each column."""
    columns = zip(*tile, strict=True)
    return [reduce(Lanes.at_most, (sums.now for sums in column)) for column in columns]


def _lower(record: Words | Floats, values: Lanes) -> None:
    record[0] = values.at_most(record.load(0, len(values)))
