"""The interface between checks, thresholds and the verdict."""

import itertools
import threading
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from srmgap import Alarm, Detector, Region, UsageError
from srmgap.checks import registry
from srmgap.checks.base import Check, Finding
from srmgap.checks.copy_move.check import CopyMoveCheck
from srmgap.frames.frame import DAMAGED, Frame, Origin
from srmgap.frames.pictures import read_picture
from srmgap.model.metadata import CheckSettings
from srmgap.model.scoring import Scoring, logit, sigmoid
from support.pictures import (
    CAT,
    COPY_MOVED,
    GENUINE,
    NETWORK_ALONE,
    SPLICED,
    photo,
    write_video,
)  # fmt: skip

EVERY_CHECK = ("network", "copy_move", "jpeg_history")


class Corner(Check):
    """Its logit is the first byte of the frame, less 100."""

    name, looks_for, explanation = "corner", "bright corners", "The corner is bright."

    def examine(self, frame, covered):
        score = sigmoid((int(frame.bgr()[0, 0, 0]) - 100) / 10)
        return Finding.of([Region.around(np.array([(0, 0), (9, 9)]), score, "corner", (99, 99))])


@pytest.fixture
def corner():
    registry.SLOWER_CHECKS.append(Corner)
    yield
    registry.SLOWER_CHECKS.remove(Corner)


def with_corner(value):
    frame = read_picture(GENUINE)[:96, :96].copy()
    frame[0, 0, 0] = value
    return frame


def with_thresholds(model, **thresholds):
    changed = {n: CheckSettings(t, model.settings(n).weights) for n, t in thresholds.items()}
    return model.with_metadata(checks=model.metadata.checks | changed)


def test_the_same_pixels_get_the_same_verdict_by_every_route():
    bgr = cv2.imread(str(COPY_MOVED))
    with Detector() as detector:
        results = [
            *map(
                detector.predict, (COPY_MOVED, COPY_MOVED.read_bytes(), Image.open(COPY_MOVED), bgr)
            ),
            detector.predict(bgr[..., ::-1], "rgb"),
            *detector.predict_batch([bgr, bgr]),
        ]
    assert all(r.verdict == "tampered" and r.scores == results[0].scores for r in results)
    assert results[0].checks == EVERY_CHECK


def test_frames_stay_on_the_fast_path_unless_a_switch_says_otherwise():
    nv12 = cv2.cvtColor(photo(64, 64), cv2.COLOR_BGR2YUV_I420)
    with Detector() as detector:
        lent, lent_nv12 = detector.lend_frame(64, 64), detector.lend_frame(64, 64, "nv12")
        lent[:], lent_nv12[:] = photo(64, 64), nv12
        results = [
            detector.predict(lent),
            detector.predict(lent_nv12),
            detector.predict(nv12, "nv12"),
        ]
    assert [(r.checks, r.height) for r in results] == [(("network",), 64)] * 3
    assert results[1].score == results[2].score
    with Detector(copy_move=True) as detector:
        assert detector.predict(nv12, "nv12").checks == ("network", "copy_move")
    with Detector(jpeg_history=False) as detector:
        assert detector.predict(CAT).checks == ("network", "copy_move")
    with pytest.raises(UsageError, match="jpeg_history"):
        Detector(jpg_history=False)


def test_a_new_check_needs_no_other_edit(corner, srmgap):
    for number in range(12):
        cv2.imwrite(f"{number:02}.png", with_corner(120 + number))
    (record,) = srmgap("predict", "00.png", "--json", "--report", "r.html").records
    assert record["tampered"] and record["regions"][0]["kind"] == "corner"
    assert "corner" in record["timings"] and Corner.explanation in Path("r.html").read_text()
    assert not srmgap("predict", "00.png", "--json", "--no-corner").records[0]["tampered"]
    assert srmgap("calibrate", ".", "--rate", 0.4, "--force").status == 0
    assert Detector("calibrated.onnx").model.settings("corner").threshold > sigmoid(2.9)


def test_each_check_is_held_to_its_own_threshold_on_the_networks_scale(corner, model):
    tuned = with_thresholds(model, network=0.999, corner=sigmoid(2))
    with Detector(tuned, **NETWORK_ALONE) as detector:
        under, over = detector.predict(with_corner(119)), detector.predict(with_corner(121))
    assert (under.tampered, over.tampered, over.threshold) == (False, True, 0.999)
    assert logit(over.score) == pytest.approx(logit(0.999) + 0.1)
    assert over.regions[0].score == pytest.approx(over.score) and not under.regions
    assert under.near_miss.kind == "corner" and over.near_miss is None
    assert under.to_dict()["near_miss"]["score"] == pytest.approx(under.score)


def test_threshold_replaces_the_models(detector, model):
    scores = [detector.predict(path).score for path in (GENUINE, SPLICED)]
    assert detector.predict(GENUINE).threshold == model.settings("network").threshold
    for threshold, expected in (
        (scores[0] - 1e-3, [True, True]),
        (scores[1] + 1e-6, [False, False]),
    ):
        with Detector(threshold=threshold, **NETWORK_ALONE) as own:
            assert [own.predict(path).tampered for path in (GENUINE, SPLICED)] == expected


def test_a_larger_picture_must_be_hotter(model):
    scoring, logits = Scoring(peaks=2, size_penalty=0.5), np.full(4096, -9, np.float32)
    logits[:3] = 6, 4, 1
    assert scoring.evidence(logits[:1024]) == 5
    assert scoring.evidence(logits) == pytest.approx(5 - 0.5 * np.log(4))
    assert model.metadata.scoring.size_penalty > 0


def test_a_damaged_frame_is_never_tampered(detector):
    result = detector.judge(Frame((read_picture(SPLICED),), origin=Origin(flaw=DAMAGED)))
    assert result.score > result.threshold and result.verdict == "inconclusive: damaged"
    assert (result.tampered, result.regions, result.to_dict()["tampered"]) == (False, [], False)
    assert not any(map(Alarm(hits=1).update, [result]))


def test_regions_come_strongest_first(detector):
    result = detector.predict(GENUINE)
    logits = np.full_like(result.logits, -9)
    logits[2:5, 2:5], logits[10:13, 20:23], logits[20:23, 30:33] = 8, 12, 10
    finding = replace(result.findings["network"], evidence=12, heat=logits)
    regions = replace(result, findings={"network": finding}).regions
    assert [region.box[0] for region in regions] == [320, 480, 32]


def test_ignore_takes_a_margin_of_32_pixels():
    mask = np.zeros((400, 600), bool)
    mask[160:176, 160:176] = True
    for ignore in ([(160, 160, 176, 176)], mask):
        with Detector(ignore=ignore, **NETWORK_ALONE) as detector:
            rows, columns = np.nonzero(np.isinf(detector.predict(GENUINE).logits))
        assert (rows.min(), rows.max(), columns.min(), columns.max()) == (8, 12, 8, 12)


def test_a_copy_moved_clip_raises_an_alarm(srmgap):
    outcome = srmgap("predict", write_video("a.mp4", [read_picture(COPY_MOVED)] * 15), "--json")
    frames = [record for record in outcome.records if "verdict" in record]
    assert [r["frame"] for r in frames if "copy_move" in r["timings"]] == [0, 5]
    assert frames[-1]["carried"]["copy_move"] == 5 and frames[-1]["tampered"]
    assert [r["event"] for r in outcome.records if "event" in r] == ["alarm_start", "video_end"]


def test_video_is_sampled_once_a_second_and_one_hit_starts_no_alarm(corner):
    with Detector(**NETWORK_ALONE) as detector:
        feed = detector.feed(live=False)
        results = [feed.predict(with_corner(200 * (n == 10)), time=n / 10) for n in range(30)]
    assert [r.frame for r in results if "corner" in r.timings] == [0, 10, 12, 22]
    assert [r.frame for r in results if r.tampered] == [10]


def test_no_live_frame_waits_for_a_slower_check(monkeypatch):
    release, examine = threading.Event(), CopyMoveCheck.examine

    def held(*arguments):
        assert release.wait(20)
        return examine(*arguments)

    monkeypatch.setattr(CopyMoveCheck, "examine", held)
    with Detector(**NETWORK_ALONE | {"copy_move": "auto"}) as detector:
        lent, feed = detector.lend_frame(512, 512), detector.feed("camera")
        lent[:] = read_picture(COPY_MOVED)
        early = [feed.predict(lent) for _ in range(3)]
        release.set()
        assert [(r.checks, r.frame, r.source) for r in early] == [
            (("network",), n, "camera") for n in range(3)
        ]
        deadline = time.monotonic() + 20
        later = itertools.takewhile(
            lambda _: time.monotonic() < deadline, map(feed.predict, itertools.repeat(lent))
        )
        assert any(result.scores.get("copy_move", 0) > result.threshold for result in later)
