"""The still-region check: a frozen part of a live picture, and things that only stand still."""

import numpy as np
import pytest

from srmgap.checks.still_region.check import STILL, StillRegionCheck
from srmgap.frames.coverage import Coverage
from support.footage import FPS, HEIGHT, WIDTH, encoded, hits, scene, with_clock, with_noise

SCENE = scene()
ROWS, COLUMNS = np.ogrid[:HEIGHT, :WIDTH]
BOX = (abs(COLUMNS - 140) < 44) & (abs(ROWS - 100) < 32)
OVAL = ((COLUMNS - 140) / 46) ** 2 + ((ROWS - 100) / 36) ** 2 < 1


def live(number):
    """Noise, under light that slowly fades."""
    return with_noise(SCENE * (1 - number / 1000), number, 5)


def frozen(place, first=0, last=99, content=None):
    still = live(first) if content is None else content
    return [np.where(place & (first <= n <= last), still, live(n)) for n in range(60)]


@pytest.mark.parametrize("place, first", [(BOX, 0), (BOX, 20), (OVAL, 0)])
def test_a_frozen_part_is_found_and_boxed(place, first):
    found = hits(StillRegionCheck, encoded(frozen(place, first), 300_000))
    assert first / FPS < min(found) < first / FPS + 4
    [region] = found[max(found)].candidates
    assert region.kind == STILL and region.box == pytest.approx((96, 68, 184, 132), abs=14)


def test_a_frozen_side_of_the_picture_is_found():
    found = hits(StillRegionCheck, encoded(frozen((COLUMNS < 120) & (ROWS >= 0)), 300_000))
    assert found[max(found)].candidates[0].box == pytest.approx((0, 0, 120, HEIGHT), abs=14)


def test_it_ends_when_the_part_lives_again():
    assert 3 <= max(hits(StillRegionCheck, frozen(BOX, last=30))) < 5


def test_an_ignored_part_may_stand_still():
    covered = Coverage([(96, 68, 184, 132)], None).of(HEIGHT, WIDTH)
    assert not hits(StillRegionCheck, frozen(BOX), covered=covered)


def sign_before_traffic(number):
    """The encoder skips the sign and the buildings alike."""
    picture = SCENE // 3
    picture[44:156, 70:210] = np.roll(picture, 7 * number, 1)[44:156, 70:210]
    return np.where(BOX, 130 + SCENE // 2, picture)


GENUINE = {
    "live": lambda: [live(n) for n in range(60)],
    "still, with a clock": lambda: [with_clock(SCENE, n / FPS) for n in range(60)],
    "privacy mask": lambda: frozen(BOX, content=np.uint8(16)),
    "black bars": lambda: frozen((abs(ROWS - 96) > 60) & (COLUMNS >= 0), content=np.uint8(16)),
    "logo": lambda: frozen((abs(COLUMNS - 290) < 18) & (abs(ROWS - 26) < 18)),
    "sign before traffic": lambda: [sign_before_traffic(n) for n in range(60)],
}


@pytest.mark.parametrize("kind", GENUINE)
def test_what_only_stands_still_is_not_frozen(kind):
    assert not hits(StillRegionCheck, encoded(GENUINE[kind](), 300_000))
