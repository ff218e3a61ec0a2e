import cv2
import numpy as np
import pytest
from PIL import Image

from srmgap import Detector
from srmgap.checks.copy_move.clones import find_clones
from srmgap.checks.copy_move.keypoints import find_keypoints
from srmgap.checks.copy_move.search import find_twins, look_alikes
from srmgap.frames.frame import Frame
from srmgap.frames.pictures import read_picture
from srmgap.model.file import Model
from srmgap.model.scoring import logit
from support.pictures import COPY_MOVED, GENUINE, jpeg

SOURCE, COPY = (380, 290), (90, 90)  # centres


@pytest.fixture(scope="module")
def matcher():
    with Detector(copy_move=True) as detector:
        yield detector


def copied(angle=0, zoom=1, mirror=False):
    picture = read_picture(GENUINE)
    linear = cv2.getRotationMatrix2D((0, 0), angle, zoom)[:, :2] * (-1 if mirror else 1, 1)
    moved = cv2.warpAffine(picture, np.c_[linear, COPY - linear @ SOURCE], (600, 400))
    inside = cv2.circle(np.zeros((400, 600), np.uint8), COPY, 55, 1, -1) > 0
    picture[inside] = moved[inside]
    return picture


def twins(result):
    return [region.box for region in result.regions if region.kind == "copy-move"]


def covers(boxes, x, y):
    return any(left <= x < right and top <= y < bottom for left, top, right, bottom in boxes)


@pytest.mark.parametrize("change", [{}, {"angle": 40}, {"zoom": 1.25}, {"mirror": True}], ids=str)
def test_both_twins_are_marked(matcher, change):
    boxes = twins(matcher.predict(copied(**change)))
    assert covers(boxes, *SOURCE) and covers(boxes, *COPY)


def test_a_small_exact_copy_in_a_flat_area(matcher):
    wall = np.random.default_rng(0).normal(120, 1.5, (300, 400, 3)).astype(np.uint8)
    assert not twins(matcher.predict(wall))
    wall[200:218, 301:319] = wall[50:68, 60:78]
    boxes = twins(matcher.predict(wall))
    assert len(boxes) == 2 and covers(boxes, 69, 59) and covers(boxes, 310, 209)


def test_equal_blocks_on_a_codecs_grid_are_no_clones():
    wall = np.random.default_rng(0).normal(120, 1.5, (300, 400, 3)).astype(np.uint8)
    wall[200:216, 304:320] = wall[48:64, 56:72]
    assert not list(find_clones(wall, None))
    assert list(find_clones(np.hstack([wall[:, :200], wall[:, 201:]]), None))


def test_an_exact_copy_made_in_an_opened_jpeg_is_found(matcher):
    wall = np.random.default_rng(0).normal(120, 1.5, (300, 400, 3)).astype(np.uint8)
    Image.fromarray(wall).save("wall.jpg", quality=100)
    with Image.open("wall.jpg") as image:
        image.paste(image.crop((60, 50, 78, 68)), (301, 200))
        assert image.format == "JPEG" and covers(twins(matcher.predict(image)), 310, 209)
        image.save("wall.png")
    assert covers(twins(matcher.predict("wall.png")), 310, 209)


def test_boxes_are_in_the_pixels_of_a_large_picture(matcher):
    boxes = twins(matcher.predict(cv2.resize(copied(), None, fx=5, fy=5)))
    assert all(covers(boxes, 5 * x, 5 * y) for x, y in (SOURCE, COPY))


def test_it_holds_its_fire_on_tiles_and_text(matcher):
    rng = np.random.default_rng(0)
    tiles = np.tile(read_picture(GENUINE)[260:310, 340:390], (8, 10, 1))
    page = np.full((400, 700, 3), 240, np.uint8)
    for top in range(30, 400, 28):
        words = rng.choice(
            "the and total invoice number of account date paid 2020 100.00".split(), 9
        )
        cv2.putText(page, " ".join(words), (10, top), 0, 0.6, (20, 20, 20), 1, cv2.LINE_AA)
    for picture in (tiles, page):
        assert not twins(matcher.predict(picture))
        seen = cv2.GaussianBlur(picture, (0, 0), 0.6) + rng.normal(0, 2, picture.shape)
        assert not twins(matcher.predict(seen.clip(0, 255).astype(np.uint8)))


@pytest.mark.parametrize("channel", range(3))
def test_a_twin_in_another_light_is_less_like_a_copy(channel):
    def best(picture):
        return max((found for found, _ in look_alikes(picture, None)), key=lambda f: f["area"])

    def evidence(picture, **changes):
        weights = Model.load().settings("copy_move").weights | changes
        return logit(find_twins(Frame.of_picture(picture), None, weights)[0].score)

    plain = jpeg(copied(angle=40) // 2 + 40, 95)
    tinted = plain.copy()
    tinted[:190, :190, channel] += 20
    assert best(plain)["tint"] < np.log1p(2)
    assert best(tinted)["tint"] == pytest.approx(np.log1p(20), abs=0.1)
    assert evidence(tinted) < evidence(tinted, tint=0) - 1


def test_an_ignored_twin_is_not_matched():
    with Detector(copy_move=True, ignore=[(30, 30, 150, 150)]) as detector:
        assert not twins(detector.predict(copied()))


@pytest.mark.parametrize("shape", [(32, 32), (32, 70000), (2000, 33)])
def test_odd_shapes(matcher, shape):
    frame = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert not twins(matcher.predict(frame))


def test_it_runs_on_files_by_default_and_can_be_left_out(srmgap):
    (with_it,) = srmgap("predict", COPY_MOVED, "--json").records
    (without,) = srmgap(
        "predict", COPY_MOVED, "--json", "--no-copy-move", "--no-jpeg-history"
    ).records
    assert [region["kind"] for region in with_it["regions"]].count("copy-move") == 2
    assert without["checks"] == ["network"]


def test_a_grid_of_dots_gives_no_more_keypoints_than_a_photo_may():
    dots = np.full((770, 770), 255, np.uint8)
    dots[::7, ::7] = 0
    assert find_keypoints(cv2.GaussianBlur(dots, (0, 0), 1), None).count < 5500
