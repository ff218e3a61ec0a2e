"""All that a feed keeps of one video."""

import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from srmgap import Detector, Failure, InputError, Region, Result, VideoEnd
from srmgap import feed as feed_module
from srmgap.checks import registry
from srmgap.checks.base import Check, Finding
from srmgap.checks.over_time import Aside, AsideFinder, CheckOverTime
from srmgap.frames.pictures import read_picture
from srmgap.model.metadata import CheckSettings
from srmgap.model.scoring import logit, sigmoid
from support.pictures import (
    GENUINE,
    SPLICE_BOX,
    SPLICED,
    as_pil,
    ffmpeg,
    photo,
    write_video,
)
from support.servers import eventually

PLAIN = np.ascontiguousarray(read_picture(GENUINE)[100:196, 200:296])


class Echo(CheckOverTime):
    """It fires when a frame's first pixel is one that it has seen."""

    name, looks_for, explanation = "echo", "echoes", "This frame came before."

    def __init__(self, settings):
        super().__init__(settings)
        self.times = {}

    def follow(self, moment):
        earlier = self.times.setdefault(int(moment.luma(8)[0, 0]), moment.time)
        if earlier == moment.time:
            return Finding()
        return Finding(9, reason=f"an echo of {earlier:g} s", earlier=earlier)


class Probe(Check):
    """A slower check whose logit is a frame's first byte, less 100. It keeps what it was shown."""

    name, looks_for, explanation = "probe", "probes", "The probe is bright."

    def examine(self, frame, covered):
        self.before()
        self.seen.append((frame.origin.frame, int(frame.bgr()[0, 0, 0]), covered))
        score = sigmoid((self.seen[-1][1] - 100) / 10)
        region = Region.around(np.array([(0, 0), (9, 9)]), score, "probe", (99, 99))
        return Finding.of([region])


class Logo(AsideFinder):
    """It knows the pasted part from a video's second frame on."""

    name, looks_for = "logo", "logos"

    def find(self, moment):
        return [Aside(SPLICE_BOX, "logo")] if moment.seconds else []


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "SLOWER_CHECKS", [Probe])
    monkeypatch.setattr(registry, "CHECKS_OVER_TIME", [Echo])
    monkeypatch.setattr(registry, "ASIDE_FINDERS", [Logo])
    monkeypatch.setattr(Probe, "seen", [], raising=False)
    monkeypatch.setattr(Probe, "before", lambda _: None, raising=False)


def only(name, **options):
    return Detector(**{"probe": False, "echo": False, "logo": False, name: "auto"}, **options)


def marked(value, scene=PLAIN):
    frame = scene.copy()
    frame[:8, :8] = value
    return frame


def test_a_check_over_time_names_the_earlier_time_and_knows_only_its_own_video():
    with only("echo") as detector:
        feed, other = detector.feed(), detector.feed()
        results = [feed.predict(marked(v), time=n) for n, v in enumerate([7, 8, 9, 8])]
        assert not other.predict(marked(8), time=9).tampered
        assert not feed.predict(marked(8)[:64], time=9).tampered  # nor across a change of size
        assert detector.predict(marked(8)).checks == ("network",)
    assert [result.fired for result in results] == [(), (), (), ("echo",)]
    record = results[-1].to_dict()
    assert (record["earlier"], record["reasons"]) == ({"echo": 1}, {"echo": "an echo of 1 s"})
    assert "reasons" not in results[0].to_dict() and results[-1].plot().shape == PLAIN.shape


def test_a_damaged_frame_is_not_remembered():
    with only("echo") as detector:
        feed = detector.feed()
        feed.predict(marked(7), time=0, damaged=True)
        assert not feed.predict(marked(7), time=1).tampered


def test_a_new_check_over_time_needs_no_other_edit(srmgap):
    frames = [marked(20 + 30 * (n % 4)) for n in range(12)]
    ffmpeg("-i", write_video("a.mp4", frames), "-c:v", "ffv1", "a.mkv")
    outcome = srmgap("predict", "a.mkv", "--json", "--no-probe", "--no-logo", "--report", "r.html")
    (alarm,) = (r for r in outcome.records if r.get("event") == "alarm_start")
    assert alarm["checks"] == ["echo"] and Echo.explanation in Path("r.html").read_text()
    without = srmgap("predict", "a.mkv", "--json", "--no-probe", "--no-echo").records
    assert not any("echo" in record.get("checks", ()) for record in without)


def test_what_is_set_aside_counts_for_no_check_and_is_in_the_record():
    with Detector(echo=False) as detector:
        feed = detector.feed(live=False)
        first, second = (feed.predict(marked(0, read_picture(SPLICED)), time=n) for n in (0, 1))
        assert detector.predict(SPLICED).set_aside == ()
    assert first.fired == ("network",) and "set_aside" not in first.to_dict()
    assert not second.tampered and np.isinf(second.logits[7, 18])
    assert second.to_dict()["set_aside"] == [{"box": list(SPLICE_BOX), "kind": "logo"}]
    before, after, _ = (covered for *_, covered in Probe.seen)
    assert before is None and not after.cells[7, 18] and after.cells[20, 2]


def test_a_carried_finding_goes_as_soon_as_its_place_is_set_aside(monkeypatch):
    corner = [Aside((0, 0, 10, 10), "clock", margin=0)]
    monkeypatch.setattr(Logo, "find", lambda _, moment: corner if moment.seconds > 0.5 else [])
    with Detector(echo=False) as detector:
        feed = detector.feed(live=False)
        results = [feed.predict(marked(200), time=n / 5) for n in range(4)]
    assert ["probe" in result.fired for result in results] == [True, True, True, False]


def test_all_that_is_judged_as_a_frame_is_held_to_the_frames_threshold(model):
    checks = {
        "network": CheckSettings(0.9999, frame_threshold=0.999),
        "probe": CheckSettings(sigmoid(5), frame_threshold=sigmoid(2)),
    }
    tuned, frame = model.with_metadata(checks=model.metadata.checks | checks), marked(130)
    with Detector(tuned, probe=True, echo=False, logo=False) as detector:
        lent = detector.lend_frame(*frame.shape[:2])
        lent[:] = frame
        picture, *frames = (
            detector.predict(frame),
            detector.predict(lent),
            detector.predict(np.dstack([frame, frame[..., 0]]), "bgrx"),
            detector.feed().predict(frame),
            *detector.predict_batch([lent]),
            *detector.stream([frame]),
        )
        assert (detector.threshold, detector.frame_threshold) == (0.9999, 0.999)
    assert (picture.threshold, picture.tampered) == (0.9999, False)
    assert {(result.threshold, result.fired) for result in frames} == {(0.999, ("probe",))}
    assert logit(frames[0].scores["probe"]) == pytest.approx(logit(0.999) + 1)
    with only("probe", model=tuned, threshold=0.7) as detector:
        assert detector.predict(frame).threshold == detector.feed().predict(frame).threshold == 0.7


def test_sampling_honours_what_a_check_applies_to(monkeypatch):
    monkeypatch.setattr(Probe, "applies", lambda _, frame: frame.width > 64)
    with only("probe") as detector:
        feed = detector.feed(live=False)
        results = [feed.predict(PLAIN[:, :width], time=width) for width in (64, 96)]
    assert [result.checks for result in results] == [("network",), ("network", "probe")]


def test_a_finding_is_not_carried_onto_a_frame_of_another_size():
    with only("probe") as detector:
        feed = detector.feed(live=False)
        results = [feed.predict(marked(200), time=n / 5) for n in range(3)]
        smaller = feed.predict(marked(0)[:64], time=0.6)
    assert results[-1].to_dict()["carried"] == {"probe": 1} and "probe" not in smaller.checks


def test_a_check_in_the_background_has_its_own_copy_of_a_lent_buffer(monkeypatch):
    is_refilled = threading.Event()
    monkeypatch.setattr(Probe, "before", lambda _: is_refilled.wait(20))
    with only("probe") as detector:
        lent = detector.lend_frame(*PLAIN.shape[:2])
        lent[:] = marked(7)
        result = detector.feed().predict(lent)
        lent[:] = 0
        is_refilled.set()
        assert eventually(lambda: Probe.seen) == [(0, 7, None)] and result.inconclusive is None


def test_the_background_keeps_one_thread_until_the_detector_is_closed(monkeypatch):
    threads = []
    monkeypatch.setattr(Probe, "before", lambda _: threads.append(threading.current_thread()))
    with only("probe") as detector:
        feed, times = detector.feed(), iter(range(10**6))
        assert eventually(lambda: feed.predict(marked(0), time=next(times)) and threads[2:], 30)
    assert len(set(threads)) == 1 and eventually(lambda: not threads[0].is_alive())


def test_times_that_jump_back_stop_neither_the_sampling_nor_the_alarms():
    times = [100, 100.5, 101, 0, 0.5, 1, 1.5, 2]  # as where two recordings were joined
    with only("probe") as detector:
        feed = detector.feed(live=False)
        results = [feed.predict(np.zeros_like(PLAIN), time=seconds) for seconds in times]
    assert [number for number, *_ in Probe.seen] == [0, 2, 5, 7]
    assert [(r.frame, event.cause) for r in results for event in r.alarms] == [(5, "blank")]


def test_a_feeds_own_times_run_forward_when_the_wall_clock_is_set_back(monkeypatch):
    wall, steady = iter(range(10**9, 0, -100)), iter(range(50, 99, 2))
    clock = SimpleNamespace(time=lambda: next(wall), monotonic=lambda: next(steady))
    monkeypatch.setattr(feed_module, "clock", clock)
    with only("echo") as detector:
        feed = detector.feed()
        assert [feed.predict(PLAIN).time for _ in range(3)] == [0, 2, 4]


def test_one_checks_exception_is_that_files_error(monkeypatch):
    def examine(self, frame, covered):
        return Finding(1 / (frame.width - 64))

    monkeypatch.setattr(Probe, "examine", examine)
    Path("in").mkdir()
    for name, width in (("a.png", 48), ("b.png", 64), ("d.png", 48)):
        as_pil(photo(48, width)).save(f"in/{name}")
    write_video("in/c.mp4", [photo(48, 64)] * 3)
    with only("probe") as detector:
        events = list(detector.events("in"))
        with pytest.raises(InputError, match=r"the probe check failed on it \(ZeroDivisionError"):
            detector.predict("in/b.png")
    assert list(map(type, events)) == [Result, Failure, Failure, VideoEnd, Result]
    assert str(events[1].error).startswith("in/b.png: the probe check failed")
    assert (events[3].ending, events[3].problem) == ("broken", events[2].reason)
