import cv2
import numpy as np
import pytest

from srmgap import Alarm
from srmgap.checks.quality import Look
from srmgap.frames.frame import Frame
from srmgap.frames.pictures import read_picture
from support.pictures import CAT, GENUINE, SPLICED, photo, shared


def noisy(frame, sigma):
    return (
        (frame + np.random.default_rng(0).normal(0, sigma, frame.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


def stamped(frame):
    return cv2.putText(frame, "2020-01-01 12:00:00", (10, 24), 0, 0.7, (255, 255, 255), 2)


BLIND = {
    "black": (lambda: np.zeros((480, 640, 3), np.uint8), "blank"),
    "lens cap": (lambda: noisy(np.full((480, 640, 3), 20), 6), "blank"),
    "lens cap and clock": (lambda: stamped(noisy(np.full((480, 640, 3), 20), 2)), "blank"),
    "dazzled": (lambda: cv2.add(read_picture(GENUINE), (240,) * 4), "saturated"),
    "out of focus": (
        lambda: noisy(cv2.GaussianBlur(read_picture(GENUINE), (0, 0), 9), 2),
        "blurred",
    ),
    "out of focus, large": (lambda: cv2.GaussianBlur(photo(1080, 1920), (0, 0), 25), "blurred"),
}


@pytest.mark.parametrize("name", BLIND)
def test_a_blind_camera_is_inconclusive(detector, name):
    make, reason = BLIND[name]
    result = detector.predict(make())
    assert result.inconclusive == reason and result.verdict != "no evidence of tampering"


def test_dim_scenes_and_white_pages_are_not_blind(detector):
    page = np.full((600, 800, 3), 255, np.uint8)
    for top in range(40, 600, 30):
        cv2.putText(page, "a line of printed words", (30, top), 0, 0.7, (0, 0, 0), 2)
    for frame in (page, read_picture(CAT), read_picture(GENUINE) // 4):
        assert detector.predict(frame).inconclusive is None


@pytest.fixture(scope="module")
def results(detector):
    blank = np.zeros((64, 64, 3), np.uint8)
    return {
        "x": detector.predict(SPLICED),
        ".": detector.predict(GENUINE),
        "?": detector.predict(blank),
    }


@pytest.mark.parametrize(
    ("frames", "events"),
    [
        ("..x......x.x.......", []),
        ("xx.xxx" + "." * 15, [(5, "alarm_start"), (20, "alarm_end")]),
        ("xxxxx" + "?" * 40, [(4, "alarm_start")]),
        ("xxxxx" + "." * 14 + "?" + "." * 14, [(4, "alarm_start")]),
    ],
)
def test_the_alarm_is_debounced(results, frames, events):
    alarm = Alarm()
    updates = [alarm.update(results[letter]) for letter in frames]
    assert [(at, update.event) for at, update in enumerate(updates) if update] == events


def test_real_clips_raise_no_alarm(srmgap):
    outcome = srmgap("predict", shared("formats", "video"), "--every", 25, "--json")
    assert outcome.status == 0 and len({record["source"] for record in outcome.records}) == 4
    assert not [record for record in outcome.records if record.get("event") == "alarm_start"]


def letter(tops, size=(3508, 2480)):
    page = np.full((*size, 3), 255, np.uint8)
    for top in tops:
        cv2.putText(page, "a short line of a letter, in print", (200, top), 0, 1.6, (0, 0, 0), 3)
    return page


def mostly_sky():
    sky = np.linspace(150, 210, 900)[:, None, None] * np.ones((1, 1200, 3))
    sky[-80:] = photo(80, 1200)
    return noisy(sky, 1)


SPARSE = {
    "five lines": lambda: letter(range(600, 900, 60)),
    "lines between the sampled rows": lambda: letter(range(160, 3400, 146)),
    "mostly sky": mostly_sky,
}


@pytest.mark.parametrize("name", SPARSE)
def test_a_little_detail_is_enough_to_judge(detector, name):
    frame = SPARSE[name]()
    lent = detector.lend_frame(*frame.shape[:2])
    lent[:] = frame
    results = detector.predict(frame), detector.predict(lent)
    lent[:] = 0
    assert [result.look.reason() for result in results] == [None, None]


def test_a_dazzled_camera_is_seen_in_limited_range_yuv():
    white = cv2.cvtColor(np.full((64, 64, 3), 255, np.uint8), cv2.COLOR_BGR2YUV_I420)
    assert Look(Frame.of_arrays([white], "i420"), None).reason() == "saturated"
