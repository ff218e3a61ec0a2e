"""What a camera draws on its frames is set aside, and nothing else is."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from srmgap import Detector
from srmgap.checks.burnt_in.finder import BurntInFinder
from srmgap.checks.over_time import without
from srmgap.checks.registry import CHECKS_OVER_TIME
from support import footage
from support.footage import LIMIT, encoded, moment, new, scene, with_clock, with_noise, with_text

SCENE = scene(size=(640, 368))
CLOCK = "2031-05-17 08:14:22"
PLACES = {
    "lt": (10, 10), "mt": (320, 20), "rt": (630, 6), "lm": (8, 184),
    "rm": (630, 184), "lb": (12, 356), "mb": (320, 350), "rb": (620, 360),
}  # fmt: skip
STYLES = [{}, {"backing": 0}, {"backing": 255, "ink": 0}, {"stroke_width": 2, "stroke_fill": 0}]


def still_hot(picture, hot):
    """What is set aside, and how many hot cells still count."""
    now = moment(picture, 0, hot)
    asides = new(BurntInFinder).find(now)
    return asides, np.count_nonzero(now.logits[without(asides, now).cells] > LIMIT)


@pytest.mark.parametrize("text", [CLOCK, "CAM 7"])
@pytest.mark.parametrize("anchor", PLACES)
def test_text_of_any_look_along_the_edge_is_set_aside(anchor, text):
    for size, style in zip((26, 12, 20, 32), STYLES, strict=True):
        picture, box = with_text(SCENE, text, PLACES[anchor], size, anchor, **style)
        asides, left = still_hot(encoded([picture], 2_000_000)[0], [box])
        assert asides and not left, (size, style)


def test_a_clock_is_set_aside_for_the_matcher_though_the_network_is_cool():
    picture, box = with_text(SCENE, CLOCK, (10, 10), 20, backing=0)
    [aside], _ = still_hot(picture, [])
    assert aside.kind == "text" and aside.box == pytest.approx(box, abs=20)
    assert not still_hot(SCENE, [])[0]


def test_text_that_runs_down_a_side_is_set_aside():
    turned, (top, left, bottom, right) = with_text(SCENE.T, CLOCK, (60, 10), 20, backing=0)
    assert not still_hot(turned.T, [(left, top, right, bottom)])[1]


def test_a_logo_is_set_aside():
    image, box = Image.fromarray(SCENE.copy()), (570, 14, 622, 66)
    ImageDraw.Draw(image).ellipse(box, 235)
    ImageDraw.Draw(image).regular_polygon((596, 40, 14), 3, fill=60)
    asides, left = still_hot(encoded([np.array(image)], 2_000_000)[0], [box])
    assert asides and not left


@pytest.mark.parametrize(
    "box", [(8, 8, 72, 64), (500, 270, 630, 360), (4, 150, 110, 230), (280, 150, 350, 210)]
)
@pytest.mark.parametrize("is_blacked_out", [False, True])
def test_a_patch_that_is_there_from_the_first_frame_still_counts(box, is_blacked_out):
    image = Image.fromarray(SCENE.copy())
    image.paste(
        0 if is_blacked_out else Image.fromarray(scene("genuine-cat.jpg", (640, 368))).crop(box),
        box,
    )
    assert still_hot(np.array(image), [box])[1] >= 12


def test_text_in_the_middle_still_counts():
    picture, box = with_text(SCENE, CLOCK, (320, 184), 20, "mm", backing=0)
    assert still_hot(picture, [box])[0] == []


def test_a_box_holds_steady_and_lapses_when_its_text_is_gone():
    finder = new(BurntInFinder)
    seen = {tuple(finder.find(moment(with_clock(SCENE, s), s))) for s in range(20)}
    assert len(seen) == 1 and len(seen.pop()) == 1
    assert not [finder.find(moment(SCENE, s)) for s in range(20, 60)][-1]


def test_a_clock_raises_no_alarm_and_the_record_says_what_was_set_aside():
    still = scene(size=(480, 272))
    frames = [with_clock(with_noise(still, n), n / 10) for n in range(12)]
    with Detector() as detector:
        results = list(detector.stream(footage.save(frames, "clock.mkv", 600_000)))
    for result in results:
        aside = result.to_dict()["set_aside"][0]
        assert aside["kind"] == "text" and aside["box"][1] < 8 and aside["box"][2] > 130
        assert not any(region.box[1] < 32 and region.box[0] < 160 for region in result.regions)


@pytest.mark.parametrize("size", [(32, 32), (35, 33), (4100, 32), (32, 4100), (70, 66)])
def test_frames_of_any_shape_are_followed(size):
    checks, finder = list(map(new, CHECKS_OVER_TIME)), new(BurntInFinder)
    for number in range(25):
        now = moment(with_noise(scene(size=size), number, 30), number / 10, [(0, 0, 16, 16)])
        assert all(aside.box[2] <= size[0] for aside in finder.find(now))
        assert all(check.follow(now).evidence < 0 for check in checks)
