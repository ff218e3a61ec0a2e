import io
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from srmgap import Detector, InputError
from srmgap.sources import pipes
from srmgap.sources.video import read_video
from support.pictures import ffmpeg, incident, lands_on, photo, program, write_video

CLIP = [photo(96, 128, seed) for seed in range(20)]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_file_loses_no_frame(threads):
    with Detector(threads=threads) as detector:
        results = list(detector.stream(write_video("a.mp4", CLIP)))
        assert [r.frame for r in detector.stream("a.mp4", every=7)] == [0, 7, 14]
    assert [r.frame for r in results] == list(range(20))
    assert results[10].origin.time == pytest.approx(0.4)


def test_alarm_events_and_an_annotated_copy(srmgap, detector):
    outcome = srmgap("predict", write_video("a.mp4", incident()), "--json", "--save", "out")
    alarms = [(r["event"], r["frame"]) for r in outcome.records if "alarm" in r.get("event", "")]
    assert alarms == [("alarm_start", 10), ("alarm_end", 30)]
    assert len(list(detector.stream("out/a.mp4.overlay.mp4"))) == 34
    assert len(srmgap("predict", "a.mp4", "--json", "--max-frames", 3).records) == 4


def test_boxes_land_on_the_forgery_in_a_rotated_video(detector):
    ffmpeg("-i", write_video("a.mp4", incident(0, 2, 0)), "-vf", "transpose=2", "-crf", 8, "b.mp4")
    usage = subprocess.check_output([program("ffmpeg"), "-v", "quiet", "-h", "full"])
    if b"-display_rotation" in usage:
        ffmpeg("-display_rotation", 270, "-i", "b.mp4", "-c", "copy", "c.mp4")
    else:
        ffmpeg("-i", "b.mp4", "-c", "copy", "-metadata:s:v", "rotate=270", "c.mp4")
    results = list(detector.stream("c.mp4"))
    assert [lands_on(result.regions[0].box) for result in results] == [True] * 2
    turned = next(read_video(Path("c.mp4"), "", 1, is_mjpeg=False))
    assert turned.format == "i420" and np.abs(turned.bgr() - incident(0, 1, 0)[0] / 1).mean() < 4


def test_frames_keep_their_size_when_it_changes(detector):
    parts = [write_video(f"{n}.h264", [photo(n, 2 * n)] * 3) for n in (64, 96)]
    Path("both.h264").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    assert [result.height for result in detector.stream("both.h264")] == [64] * 3 + [96] * 3


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_video_that_breaks_off_is_an_error(srmgap, name):
    ffmpeg("-i", write_video("whole.mp4", CLIP), "-c", "copy", "-movflags", "faststart", name)
    assert srmgap("predict", name).status == 0
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size * 2 // 3])
    outcome = srmgap("predict", name)
    assert outcome.status == 1 and f"{name}: " in outcome.err and "cut off" in outcome.err
    assert "alarms; frames" not in outcome.out


def test_whole_files_that_are_trimmed_uneven_or_oddly_tagged_pass(srmgap):
    write_video("a.mp4", CLIP)
    ffmpeg("-ss", 0.3, "-i", "a.mp4", "-c", "copy", "trimmed.mp4")
    ffmpeg("-i", "a.mp4", "-vf", "select='mod(n,7)*mod(n,3)'", "-vsync", "vfr", "uneven.mkv")
    ffmpeg("-i", "a.mp4", "-c", "copy", "-metadata", "title=caf\udce9", "tagged.avi")
    outcome = srmgap("predict", ".")
    assert (outcome.status, outcome.err, outcome.out.count("alarms;")) == (0, "", 4)


def test_damaged_frames_are_marked(detector):
    content = bytearray(Path(write_video("a.ts", CLIP)).read_bytes())
    middle = len(content) // 376 * 188
    del content[middle : middle + 188 * 4]
    Path("a.ts").write_bytes(content)
    results = []
    with pytest.raises(InputError, match="damaged or lost"):
        results.extend(detector.stream("a.ts"))
    reasons = [result.inconclusive for result in results]
    assert "damaged" in reasons and reasons[0] is reasons[-1] is None


def test_leaving_early_ends_the_reader(detector):
    before = set(threading.enumerate())
    for _ in detector.stream(write_video("a.mp4", CLIP)):
        break
    assert set(threading.enumerate()) <= before


def test_an_iterable_may_refill_one_buffer(detector):
    def refill(buffer):
        for frame in CLIP:
            buffer[:] = frame
            yield buffer

    scores = [result.score for result in detector.stream(refill(CLIP[0].copy()))]
    assert scores == [detector.predict(frame).score for frame in CLIP]


@pytest.mark.parametrize("is_seekable", [True, False])
def test_an_mp4_with_its_index_at_the_end_comes_through_a_pipe(detector, is_seekable, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (4, 400, 600, 3), np.uint8)
    content = Path(write_video("a.mp4", list(noise))).read_bytes()
    assert content.rindex(b"moov") > 1 << 20  # beyond what FFmpeg would hold while it probes

    def opened():
        file = io.BytesIO(content)
        return file if is_seekable else SimpleNamespace(read=file.read)

    assert [(r.source, r.frame) for r in detector.stream(opened())] == [("-", n) for n in range(4)]
    monkeypatch.setattr(pipes, "MAX_FETCHED_BYTES", len(content) - 1)
    with pytest.raises(InputError, match="name its file"):
        list(detector.stream(opened()))


def test_an_alarm_does_not_run_on_into_the_next_video(srmgap):
    videos = [write_video(f"{name}.mp4", incident(0, 3, 0)) for name in "ab"]
    records = srmgap("predict", *videos, "--json").records
    assert [record["tampered"] for record in records if "verdict" in record] == [True] * 6
