import json
import signal
import subprocess
import threading
import time
from itertools import islice, pairwise

import cv2
import pytest

from srmgap import InputError
from srmgap.sources import cameras
from srmgap.system.text import without_passwords
from support.pictures import COMMAND, photo
from support.servers import PASSWORD, MjpegCamera, RtspCamera, eventually, free_port


@pytest.fixture(params=[MjpegCamera, RtspCamera])
def camera(request, tmp_path):
    started = request.param(tmp_path)
    started.start()
    yield started
    started.stop()


mjpeg_only = pytest.mark.parametrize("camera", [MjpegCamera], indirect=True)


@pytest.fixture
def deadline():
    """Ends a stream that would otherwise wait for ever."""
    stop = threading.Event()
    timer = threading.Timer(40, stop.set)
    timer.start()
    yield stop
    timer.cancel()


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
    monkeypatch.setattr(cameras, "TIMEOUT_SECONDS", 1.5)
    problems = []

    def on_status(status):
        if status.problem:
            problems.append(status.problem)
            deadline.set()

    for _ in detector.stream(camera.url, on_status=on_status, stop=deadline):
        camera.stalled = True
    assert problems == ["no data for 1.5 s"]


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
    (saved,) = (tmp_path / "out").iterdir()
    assert len(list(detector.stream(saved))) == sum("verdict" in json.loads(line) for line in lines)
    assert PASSWORD not in saved.name + "".join(lines)


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_camera_that_never_answers_is_an_error_without_the_password(srmgap, scheme):
    outcome = srmgap("predict", f"{scheme}://user:{PASSWORD}@127.0.0.1:{free_port()}/a", "--json")
    assert outcome.status == 1 and "refused" in outcome.err
    assert PASSWORD not in outcome.out + outcome.err


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://a:p@ss/X1@host/s",
        "http://host/v?user=a&pwd=X1&b=2",
        "rtspsrc user-pw=X1 ! decodebin",
    ],
)
def test_passwords_are_hidden_however_they_are_written(source):
    assert "X1" not in without_passwords(source)


@pytest.mark.parametrize("source", ["csi://0", "videotestsrc ! appsink"])
def test_a_pipeline_needs_gstreamer(detector, monkeypatch, source):
    monkeypatch.setattr(cv2, "getBuildInformation", lambda: "GStreamer:  NO")
    with pytest.raises(InputError, match="no GStreamer"):
        next(detector.stream(source))


@pytest.mark.parametrize(("source", "device"), [(0, 0), ("2", 2), ("/dev/video1", "/dev/video1")])
def test_a_local_camera_is_opened_and_released(detector, monkeypatch, source, device):
    seen = []

    class Capture:
        def __init__(self, name, api):
            seen.append(name)

        def isOpened(self):
            return True

        def read(self):
            time.sleep(0.01)
            return True, photo(48, 64)

        def release(self):
            seen.append("released")

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    assert [result.width for result in islice(detector.stream(source), 2)] == [64, 64]
    assert seen == [device, "released"]
