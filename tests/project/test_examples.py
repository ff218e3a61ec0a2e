import subprocess
import sys
from pathlib import Path

import pytest

from support.pictures import GENUINE, ROOT, SPLICED, incident, write_video


def example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.check_output(command, text=True, timeout=100).splitlines()


def test_capture_loop():
    lines = example("capture_loop.py", write_video("a.mp4", incident()))
    assert [line.split()[0] for line in lines] == ["alarm_start", "alarm_end"]


def test_several_cameras():
    videos = write_video("a.mp4", incident(6, 0, 0)), write_video("b.mp4", incident(0, 6, 0))
    assert example("several_cameras.py", *videos) == ["b.mp4: alarm_start at frame 4"]


def test_check_upload():
    Path("empty.jpg").touch()
    lines = example("check_upload.py", GENUINE, SPLICED, "empty.jpg")
    assert [line.partition(":")[0] for line in lines] == [
        "no evidence of tampering",
        "send for review",
        "refuse",
    ]


@pytest.mark.gpu
def test_pycuda_loop(srmgap):
    pytest.importorskip("pycuda")
    assert srmgap("export", "--format", "cuda").status == 0
    lines = example("pycuda_loop.py", write_video("a.mp4", incident(1, 1, 0)))
    assert lines == ["no evidence of tampering", "tampered"]


def test_capture_loop_says_when_it_cannot_open_its_source():
    with pytest.raises(subprocess.CalledProcessError):
        example("capture_loop.py", "none.mp4")
