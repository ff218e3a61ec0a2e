"""A feed that is tampered with, freezes, goes blank or is lost."""

import json
import threading
import time

import av
import cv2
import numpy as np
import pytest

from srmgap import Alarm, AlarmEvent, VideoEnd
from srmgap.frames.pictures import read_picture
from srmgap.sources.events import Failure
from srmgap.verdict import alarm as alarms
from support.pictures import GENUINE, SPLICED, lands_on
from support.servers import MjpegCamera

SCENE = np.ascontiguousarray(read_picture(GENUINE)[100:228, 200:360])
BLACK = np.zeros_like(SCENE)
# Key frames that are coarser than the rest, so that the encoder polishes each one again.
POLISHING = {"qp": "16", "x264-params": "ipratio=0.3"}
RNG = np.random.default_rng()


@pytest.fixture(autouse=True)
def seeded():
    RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state


def live(scene=SCENE, sigma=1.5):
    return (scene + RNG.normal(0, sigma, scene.shape)).clip(0, 255).astype(np.uint8)


def story(results):
    return [(e.event[6:], e.cause, e.time) for result in results for e in result.alarms]


def played(detector, frames):
    """At one frame a second."""
    feed = detector.feed("door")
    return [feed.predict(frame, time=seconds) for seconds, frame in enumerate(frames)]


def recorded(frames, key_seconds, **options):
    """At five frames a second, with key frames at fixed times and no look ahead, as in a camera."""
    with av.open("a.mkv", "w") as file:
        keys = {"g": str(5 * key_seconds), "preset": "veryfast", "sc_threshold": "0"}
        keys |= {"tune": "zerolatency", "threads": "1"}
        size = {"width": SCENE.shape[1], "height": SCENE.shape[0]}
        stream = file.add_stream("libx264", 5, keys | (options or {"qp": "26"}), **size)
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        file.mux(stream.encode(None))
    return "a.mkv"


def test_the_start_says_what_fired_and_where(detector):
    before = time.time()
    results = played(detector, [live(read_picture(SPLICED), 0.3) for _ in range(5)])
    assert story(results) == [("start", "tampered", 4)] and results[-1].alarmed == ("tampered",)
    record = json.loads(json.dumps(results[-1].alarms[0].to_dict()))
    assert (record["source"], record["frame"], record["checks"]) == ("door", 4, ["network"])
    assert lands_on(record["regions"][0]["box"]) and record["model"] == detector.model.sha256
    assert before <= record["wall_time"] <= time.time()


def test_a_stuck_picture_raises_an_alarm_until_it_moves(detector):
    results = played(detector, [live(), *[live()] * 15, live(), live()])
    assert story(results) == [("start", "frozen", 13), ("end", "frozen", 17)]
    assert [r.time for r in results if r.inconclusive == "frozen"] == [13, 14, 15]


def test_a_still_scene_from_a_decoder_of_ones_own_is_not_frozen(detector):
    results = played(detector, [frame for frame in (live(), live(), live()) for _ in range(10)])
    assert not any(result.inconclusive or result.alarms for result in results)


@pytest.mark.parametrize("key_seconds", [10, 20])
def test_a_still_scene_between_key_frames_is_not_frozen(detector, key_seconds):
    frames = [live(sigma=1) for _ in range(160)]
    results = list(detector.stream(recorded(frames, key_seconds, qp="30")))
    assert np.mean(results[5].look.rows == results[45].look.rows) > 0.98  # the noise is hidden
    assert not any(result.inconclusive or result.alarms for result in results)


@pytest.mark.parametrize(("coding", "every"), [({}, 1), ({}, 3), (POLISHING, 1)])
def test_a_recording_that_freezes_raises_an_alarm(detector, coding, every):
    frames = [live() for _ in range(10)] + [live()] * 100 + [live() for _ in range(30)]
    video = recorded(frames, 2, **coding)
    start, end = story(detector.stream(video, every=every))
    assert (start[:2], end[:2]) == (("start", "frozen"), ("end", "frozen"))
    assert 7 <= start[2] < 18 and 22 <= end[2] < 27


def test_key_frames_that_are_skipped_still_count(detector):
    video = recorded([live()] * 80, 2, qp="26")
    judged = [r for r in detector.stream(video, every=7) if r.frame < 70]  # none is a key frame
    assert [cause for _, cause, _ in story(judged)] == ["frozen"]


def test_a_clock_that_ticks_does_not_hide_a_stuck_picture(detector):
    stuck = live(read_picture(GENUINE))
    frames = [
        cv2.putText(stuck.copy(), f"12:00:{n:02}", (9, 30), 0, 1, (255,) * 3) for n in range(14)
    ]
    assert played(detector, frames)[-1].blindness == "frozen"


def test_a_stuck_picture_that_is_also_blurred_raises_the_alarm(detector):
    results = played(detector, [cv2.GaussianBlur(read_picture(GENUINE), (0, 0), 9)] * 13)
    assert results[-1].inconclusive == "blurred" and story(results) == [("start", "frozen", 12)]


@pytest.mark.parametrize("level", [0, 255])
def test_a_covered_or_dazzled_camera_raises_an_alarm_but_a_flicker_does_not(detector, level):
    blind = BLACK + np.uint8(level)
    frames = [live(), blind, blind, live(), *[blind] * 20, live(), live()]
    assert story(played(detector, frames)) == [("start", "blank", 6), ("end", "blank", 25)]


def test_damaged_frames_end_no_alarm(detector):
    feed = detector.feed()
    results = [feed.predict(BLACK, time=n) for n in range(3)]
    results += [feed.predict(live(), time=n, damaged=True) for n in range(3, 9)]
    assert story(results) == [("start", "blank", 2)] and results[-1].alarmed == ("blank",)


def test_an_alarm_of_ones_own_gives_each_of_two_events_that_fall_together(detector):
    spliced, alarm = read_picture(SPLICED), Alarm(hits=1, window=1, clear=2)
    results = played(detector, [spliced, BLACK, BLACK, BLACK, live(), live(), live()])
    events = [(event.event[6:], event.cause) for event in map(alarm.update, results) if event]
    assert events == [
        ("start", "tampered"), ("start", "blank"), ("end", "tampered"), ("end", "blank"),
    ]  # fmt: skip
    assert not alarm.active


def test_a_loop_of_ones_own_reports_a_lost_feed_once(detector, monkeypatch):
    feed = detector.feed("door")
    feed.predict(live(), time=3)
    assert feed.missing("no data") is feed.missing("no data") is None
    monkeypatch.setattr(alarms, "LOST_SECONDS", 0)
    lost = feed.missing("no data")
    assert (lost.cause, lost.frame, lost.time, lost.problem) == ("lost", 0, 3, "no data")
    assert feed.missing("no data") is None
    assert story([feed.predict(live(), time=9)]) == [("end", "lost", 9)]
    assert feed.end().is_whole


def test_a_camera_that_dies_raises_an_alarm_and_ends_it_when_it_is_back(detector, monkeypatch):
    monkeypatch.setattr(alarms, "LOST_SECONDS", 0.3)
    camera, stop, seen = MjpegCamera(), threading.Event(), []
    # The camera dies at its first frame, comes back at the alarm, and dies for good at its end.
    steps = [camera.stop, camera.start, camera.stop, stop.set]
    camera.start()
    (deadline := threading.Timer(40, stop.set)).start()
    for number, event in enumerate(detector.events(camera.url, stop=stop)):
        if getattr(event, "cause", None) == "lost" or isinstance(event, (VideoEnd, Failure)):
            seen.append(event)
        if not number or (isinstance(event, AlarmEvent) and event.cause == "lost"):
            steps.pop(0)()
    deadline.cancel()
    *changes, end = seen
    assert [event.event for event in changes] == ["alarm_start", "alarm_end", "alarm_start"]
    assert (end.ending, end.problem) == ("broken", changes[-1].problem) and end.frames > 1


def test_a_camera_that_never_answers_is_lost_before_it_is_given_up(detector, monkeypatch):
    monkeypatch.setattr(alarms, "LOST_SECONDS", 0)
    events = list(detector.events(MjpegCamera().url, wait=1))
    lost, failure, end = (e for e in events if isinstance(e, (AlarmEvent, Failure, VideoEnd)))
    assert (lost.cause, lost.frame) == ("lost", None) and "refused" in failure.reason
    assert (end.ending, end.frames) == ("broken", 0)
