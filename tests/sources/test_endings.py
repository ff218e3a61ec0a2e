"""How a video begins and ends."""

import gc
import threading
import weakref
from pathlib import Path

import pytest

from srmgap import InputError, UsageError, VideoEnd
from srmgap.sources import live
from srmgap.sources.events import SourceOptions
from support.pictures import SPLICED, ffmpeg, photo, write_video
from support.servers import eventually

PLAIN = photo(96, 96)


def test_a_recordings_times_start_at_its_first_frame(detector):
    ffmpeg("-i", write_video("a.mp4", [PLAIN] * 3), "-c", "copy", "-output_ts_offset", 50, "a.ts")
    assert [r.time for r in detector.stream("a.ts")] == pytest.approx([0, 0.04, 0.08])


def ends(events):
    return [(e.source, e.ending, e.frames) for e in events if isinstance(e, VideoEnd)]


def test_each_video_ends_with_an_event_that_says_how_much_was_judged(detector):
    frames = [photo(96, 128, seed) for seed in range(20)]
    ffmpeg("-i", write_video("a.mp4", frames), "-c", "copy", "cut.mkv")
    Path("cut.mkv").write_bytes(Path("cut.mkv").read_bytes()[:-9000])
    events = list(detector.events(["a.mp4", "cut.mkv", SPLICED, "a.mp4"]))
    whole, (_, ending, count), again = ends(events)
    assert whole == again == ("a.mp4", "whole", 20) and ending == "broken" and 0 < count < 20
    assert (events[-1].seconds, events[-1].sha256) == (pytest.approx(0.76), events[0].origin.sha256)
    assert ends(detector.events("a.mp4", max_frames=3)) == [("a.mp4", "stopped", 3)]
    assert ends(detector.events(frames)) == [(None, "whole", 20)]


def test_a_video_that_is_stopped_still_ends(detector):
    stop, heard = threading.Event(), []
    for source in (write_video("a.mp4", [PLAIN] * 9), [PLAIN] * 9):
        stop.clear()
        for _ in detector.stream(source, stop=stop, on_end=heard.append):
            stop.set()
    assert ends(heard) == [("a.mp4", "stopped", 1), (None, "stopped", 1)]


def test_each_track_has_its_own_end(detector):
    video = write_video("a.mp4", [PLAIN] * 3)
    ffmpeg("-i", video, "-i", video, "-map", 0, "-map", 1, "-c", "copy", "two.mkv")
    found = [(e.video, e.frames) for e in detector.events("two.mkv") if isinstance(e, VideoEnd)]
    assert found == [(("two.mkv", 1), 3), (("two.mkv", 2), 3)]


def test_a_feed_that_has_ended_takes_no_frame(detector):
    feed = detector.feed("door")
    feed.predict(PLAIN)
    assert ends([feed.end()]) == [("door", "whole", 1)]
    with pytest.raises(UsageError, match="ended"):
        feed.predict(PLAIN)


def test_a_dead_camera_leaves_no_thread_or_connection_behind_each_attempt(monkeypatch):
    monkeypatch.setattr(live, "_LONGEST_PAUSE", 0.05)
    readers, connections = [], weakref.WeakSet()

    def connect():
        connections.add(connection := type("Connection", (), {})())
        readers.append(threading.current_thread())
        assert connection
        raise InputError("refused")
        yield

    gc.disable()  # a service may run for minutes between full collections
    try:
        source = live.LiveSource("dead", connect, SourceOptions(), threading.Event())
        assert eventually(lambda: len(readers) > 5)
        source.stop()
        assert len(connections) <= 1
    finally:
        gc.enable()
    assert len(set(readers)) < len(readers) / 2 and eventually(lambda: not readers[-1].is_alive())
