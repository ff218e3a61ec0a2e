import cv2
import numpy as np
import pytest

from srmgap import Detector
from srmgap.checks.date_stamp.search import find_stamps
from srmgap.frames.pictures import read_picture
from support.pictures import CAT, GENUINE, jpeg, without_history

ORANGE, WHITE, DATE = (0, 140, 255), (255, 255, 255), "2019/07/14 15:32"
CORNER = (380, 380)


def written(picture, text=DATE, at=CORNER, ink=ORANGE):
    return cv2.putText(
        picture.copy(), text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.65, ink, 2, cv2.LINE_AA
    )


def photo():
    return jpeg(without_history(CAT), 70)


@pytest.fixture(scope="module")
def detector():
    with Detector() as detector:
        yield detector


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("ink", [ORANGE, WHITE, (0, 230, 255)])
def test_a_stamp_is_found_however_the_photo_is_turned(ink, turns):
    plain = read_picture(GENUINE)
    stamped = np.rot90(written(plain, ink=ink), turns)
    ((left, top, right, bottom),) = find_stamps(jpeg(stamped, 90))
    is_ink = (stamped != np.rot90(plain, turns)).any(2)
    assert is_ink[top:bottom, left:right].sum() > 0.7 * is_ink.sum()
    # Pillow 11 with OpenCV 4.8 gives one of these boxes as 30 by 204 pixels.
    assert (right - left) * (bottom - top) < 6500


def test_a_flagged_stamp_is_set_aside_and_named(detector):
    stamped = jpeg(written(photo()), 95)
    result = detector.predict(stamped)
    assert not result.tampered and [aside.kind for aside in result.set_aside] == ["date stamp"]
    with Detector(date_stamp=False) as strict:
        assert strict.predict(stamped).tampered


def test_a_stamp_hides_no_edit_beside_it(detector):
    forged = photo()
    forged[250:330, 420:540] = without_history(GENUINE)[100:180, 200:320]
    result = detector.predict(jpeg(written(forged), 95))
    assert result.tampered and result.mask[290, 480]


def test_what_is_no_stamp():
    paper = np.random.default_rng(0).normal(225, 3, (400, 600, 3)).astype(np.uint8)
    lines = photo()
    for y in (25, 55, 355, 385):
        lines = written(lines, at=(380, y))
    for name, picture in {
        "a retyped sum": written(paper, "TOTAL 1,289.00 EUR", (350, 380), (40, 40, 40)),
        "a sum in a screenshot": written(
            np.full_like(paper, 30), "1,289.00 EUR", (430, 380), WHITE
        ),
        "a caption": written(photo(), at=(200, 380)),
        "words in the scene": written(photo(), at=(380, 250)),
        "a text": lines,
    }.items():
        assert not find_stamps(jpeg(picture, 92)), name
