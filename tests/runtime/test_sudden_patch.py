"""The sudden-patch check: a patch that appears midway, and what changes as fast by itself."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from srmgap.checks.sudden_patch.check import SUDDEN, SuddenPatchCheck
from support.footage import FPS, HEIGHT, WIDTH, encoded, hits, scene, with_noise, with_text

SCENE, OTHER = scene() // 2 + 60, scene("genuine-cat.jpg") // 2 + 60
ROWS, COLUMNS = np.ogrid[:HEIGHT, :WIDTH]
BOX = (abs(COLUMNS - 140) < 44) & (abs(ROWS - 100) < 32)
FEATHERED = (4 * (1 - np.hypot((COLUMNS - 140) / 50, (ROWS - 100) / 38))).clip(0, 1)
BLURRED = np.array(Image.fromarray(SCENE).filter(ImageFilter.GaussianBlur(14)))


def changed(after, before=SCENE, length=45):
    return [with_noise(after if n >= 20 else before, n) for n in range(length)]


def pasted(content, alpha=FEATHERED, on=SCENE):
    return on * (1 - alpha) + content * alpha


@pytest.mark.parametrize("after", [pasted(OTHER), pasted(BLURRED, BOX)], ids=["patch", "removal"])
def test_a_part_that_is_replaced_is_found_boxed_timed_and_held(after):
    found = hits(SuddenPatchCheck, encoded(changed(after, length=90)))
    assert min(found) == pytest.approx(3.4, abs=0.15) and max(found) == pytest.approx(8.3, abs=0.25)
    [region] = found[min(found)].candidates
    assert region.kind == SUDDEN and region.box == pytest.approx((96, 68, 184, 132), abs=14)
    assert "at 2.0 s" in found[min(found)].reason


def framed(content):
    bezel = (abs(COLUMNS - 140) < 52) & (abs(ROWS - 100) < 40)
    return np.where(BOX, content, np.where(bezel, 10, SCENE))


def walker(place):
    return np.where((abs(COLUMNS - place) < 25) & (abs(ROWS - 100) < 45), OTHER, SCENE)


GENUINE = {
    "light on a part": lambda: changed(pasted(SCENE * 1.3)),
    "lamp": lambda: changed(pasted(250)),
    "lit window": lambda: changed(pasted(OTHER, BOX), pasted(OTHER / 8, BOX)),
    "screen": lambda: changed(framed(OTHER), framed(SCENE)),
    "cut to another scene": lambda: changed(OTHER),
    "clock": lambda: changed(with_text(SCENE, "08:15", (8, 6), 30, backing=90, ink=200)[0]),
    "one frame a second": lambda: [walker(-75 + 50 * (n // FPS)) for n in range(45)],
    "walker": lambda: [with_noise(walker(12 * n - 200), n) for n in range(45)],
}


@pytest.mark.parametrize("kind", GENUINE)
def test_what_changes_as_fast_by_itself_is_no_patch(kind):
    assert not hits(SuddenPatchCheck, encoded([f.astype(np.uint8) for f in GENUINE[kind]()]))


@pytest.mark.parametrize("times", [np.arange(45) / 4, np.r_[:20, 21:46] / 15], ids=["slow", "gap"])
def test_anything_may_come_between_frames_that_are_far_apart(times):
    assert not hits(SuddenPatchCheck, changed(pasted(OTHER)), times)


def test_a_place_that_keeps_changing_is_reported_once():
    pages = [SCENE, pasted(OTHER), pasted(OTHER[::-1]), pasted(OTHER[:, ::-1])]
    found = hits(SuddenPatchCheck, [pages[n // 130].astype(np.uint8) for n in range(430)])
    assert 14 < min(found) < max(found) < 20
