import json
import signal
import subprocess
import time
from collections import Counter
from itertools import islice, pairwise
from pathlib import Path

import cv2
import pytest

from srmgap import InputError
from srmgap.sources import connections
from support.pictures import COMMAND, GENUINE, SPLICED, photo, write_video
from support.servers import (
    ODD_PASSWORD,
    PASSWORD,
    MjpegCamera,
    RtspCamera,
    certificate,
    eventually,
    free_port,
)


@pytest.fixture(params=[MjpegCamera, RtspCamera])
def camera(request, tmp_path):
    started = request.param(tmp_path)
    started.start()
    yield started
    started.stop()


mjpeg_only = pytest.mark.parametrize("camera", [MjpegCamera], indirect=True)


def test_a_killed_camera_is_reconnected(detector, camera, deadline, caplog, capfd):
    statuses, results = [], []

    def on_status(status):
        if status.state == "reconnecting" and not any(seen.problem for seen in statuses):
            camera.start()
        statuses.append(status)

    for result in detector.stream(camera.url, on_status=on_status, stop=deadline):
        results.append(result)
        if len(results) == 5:
            camera.stop()
        if statuses and statuses[-1].reconnects:
            break
    assert not deadline.is_set() and statuses[-1].state == "running"
    assert all(a.frame < b.frame for a, b in pairwise(results))
    assert "reconnecting in" in caplog.text and capfd.readouterr() == ("", "")
    assert PASSWORD not in f"{caplog.text} {statuses} {[r.to_dict() for r in results]}"


def test_a_slow_reader_gets_the_newest_frame_and_a_count_of_the_rest(detector, camera, deadline):
    results = []
    for result in islice(detector.stream(camera.url, stop=deadline), 4):
        results.append((result, time.time()))
        time.sleep(0.6)
    (before, asked), (last, _) = results[-2:]
    assert last.frame - before.frame > 3 and last.captured > asked
    assert last.dropped == last.frame - 3


@mjpeg_only
def test_a_stalled_camera_times_out(detector, camera, deadline, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 1.5)
    problems, seen = [], []

    def on_status(status):
        if status.problem:
            problems.append(status.problem)
            seen.append(time.monotonic())
            deadline.set()

    for _ in detector.stream(camera.url, on_status=on_status, stop=deadline):
        camera.stalled, last = True, time.monotonic()
    assert problems == ["no data for 1.5 s"] and seen[0] - last < 2.7


@mjpeg_only
def test_leaving_the_loop_releases_the_camera(detector, camera):
    for _ in detector.stream(camera.url):
        assert camera.viewers == 1
        break
    assert eventually(lambda: camera.viewers == 0)


@mjpeg_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_playable_output(detector, camera, number, tmp_path):
    command = [*COMMAND, "predict", camera.url, "--json", "--save", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        lines = list(islice(process.stdout, 5))
        process.send_signal(number)
        lines += process.stdout
    assert process.returncode == 128 + number
    (saved,) = (tmp_path / "out").glob("*.mp4")
    assert len(list(detector.stream(saved))) == sum("verdict" in json.loads(line) for line in lines)
    assert PASSWORD not in saved.name + "".join(lines)


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_camera_that_never_answers_is_an_error_without_the_password(srmgap, scheme):
    outcome = srmgap(
        "predict", f"{scheme}://user:{PASSWORD}@127.0.0.1:{free_port()}/a", "--json", "--wait", 1
    )
    assert outcome.status == 1 and "refused" in outcome.err
    assert PASSWORD not in outcome.out + outcome.err


@pytest.mark.parametrize("kind", [MjpegCamera, RtspCamera])
def test_tls_takes_a_trusted_certificate_and_no_other(detector, tmp_path, monkeypatch, kind):
    own, other = certificate("own"), certificate("other")
    camera = kind(tmp_path, own)
    camera.start()
    try:
        monkeypatch.setenv("SSL_CERT_FILE", str(own[0]))
        assert len(list(detector.stream(camera.url, max_frames=2, wait=0))) == 2
        monkeypatch.setenv("SSL_CERT_FILE", str(other[0]))
        with pytest.raises(InputError, match="certificate"):
            next(detector.stream(camera.url, wait=0))
    finally:
        camera.stop()


@mjpeg_only
def test_a_url_of_a_picture_or_a_clip_is_judged_once(detector, camera, deadline):
    clip = Path(write_video("a.mp4", [photo(64, 64)] * 7)).read_bytes()
    camera.files = {"/a.jpg": SPLICED.read_bytes(), "/clip": clip}
    host = camera.url.partition("@")[2].partition("/")[0]
    root = f"http://me@home:{ODD_PASSWORD}@{host}"
    (picture,) = detector.stream(f"{root}/a.jpg", stop=deadline)
    assert picture.score == detector.predict(SPLICED).score and picture.frame is None
    assert picture.source == f"http://***@{host}/a.jpg"
    assert [r.frame for r in detector.stream(f"{root}/clip", stop=deadline)] == list(range(7))
    with pytest.raises(InputError, match="401"):
        next(detector.stream(f"http://me:wrong@{host}/a.jpg", stop=deadline))
    assert not deadline.is_set()


@mjpeg_only
def test_a_frame_with_a_hole_is_not_judged(detector, camera, deadline):
    whole = camera.frames[0]
    camera.frames[:] = [whole, whole[:2000] + whole[2700:]]
    scores = {r.score for r in detector.stream(camera.url, max_frames=8, stop=deadline)}
    assert len(scores) == 1


def test_a_camera_may_start_late_and_be_slow_to_give_its_first_frame(
    detector, deadline, monkeypatch
):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.5)
    camera = MjpegCamera()
    camera.first_frame_after = 1.5
    results = detector.stream(
        camera.url, on_status=lambda _: hasattr(camera, "_server") or camera.start(), stop=deadline
    )
    assert next(results).frame == 0
    results.close()
    camera.stop()


@mjpeg_only
def test_cameras_share_a_slow_detector_and_a_dead_one_stops_no_other(detector, camera, deadline):
    urls = [f"{camera.url}?channel={number}" for number in range(3)]
    errors, counts = [], Counter()
    results = detector.stream(
        [f"http://127.0.0.1:{free_port()}/", *urls],
        on_error=lambda source, _: errors.append(source),
        stop=deadline,
        wait=0,
    )
    assert next(results) and eventually(lambda: camera.viewers == 3)
    for result in islice(results, 24):
        counts[result.source] += 1
        time.sleep(0.04)
    assert len(errors) == 1 and len(counts) == 3 and min(counts.values()) >= 6


def test_each_camera_has_its_own_alarm(srmgap):
    cameras = MjpegCamera(), MjpegCamera()
    for camera, path in zip(cameras, (GENUINE, SPLICED), strict=True):
        camera.frames[:] = [path.read_bytes()]
        camera.start()
    outcome = srmgap("predict", *(camera.url for camera in cameras), "--json", "--max-frames", 8)
    for camera in cameras:
        camera.stop()
    assert Counter(r["source"] for r in outcome.records if "verdict" in r).total() == 16
    (alarm,) = (r for r in outcome.records if r.get("cause") == "tampered")
    assert alarm["source"].endswith(cameras[1].url.partition("@")[2])


@pytest.mark.parametrize(("source", "device"), [(0, 0), ("2", 2), ("/dev/video1", "/dev/video1")])
def test_a_local_camera_is_opened_and_released(detector, monkeypatch, source, device):
    seen, asked = [], {}

    class Capture:
        def __init__(self, name, api):
            seen.append(name)

        def isOpened(self):
            return True

        def set(self, name, value):
            asked[name] = value

        def read(self):
            time.sleep(0.01)
            return True, photo(48, 64)

        def release(self):
            seen.append("released")

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    assert [result.width for result in islice(detector.stream(source), 2)] == [64, 64]
    assert seen == [device, "released"]
    assert asked[cv2.CAP_PROP_FRAME_WIDTH] > 8000 and cv2.CAP_PROP_FPS not in asked
    next(detector.stream(source, size=(1280, 720), fps=15))
    assert list(asked.values()) == [1280, 720, 15]
