"""Real pipelines, in an environment that is made as docs/gstreamer.md says."""

import json
import os
import re
import shlex
import site
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from srmgap import InputError
from srmgap.frames.pictures import read_picture
from srmgap.model.file import Model
from support.pictures import GENUINE, ROOT, SPLICED, incident, program

SYSTEM_PYTHON = "/usr/bin/python3"
FAST = "copy-move=false jpeg-history=false wiped=false threads=1"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    program("gst-launch-1.0")
    probe = "import sys, gi; print(sys.version_info[:2])"
    found = subprocess.run([SYSTEM_PYTHON, "-c", probe], capture_output=True, text=True)
    if found.stdout.strip() != str(sys.version_info[:2]):
        pytest.skip("the system's Python is another version, or lacks PyGObject")
    home = tmp_path_factory.mktemp("home")
    subprocess.run(
        [SYSTEM_PYTHON, "-m", "venv", "--without-pip", "--system-site-packages", home / "env"],
        check=True,
    )
    (packages,) = home.glob("env/lib/*/site-packages")
    (packages / "ours.pth").write_text(
        f"import site; site.addsitedir({site.getsitepackages()[0]!r})"
    )
    kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    environment = kept | {"HOME": str(home), "PATH": "/usr/bin:/bin"}

    def run(command, status=0):
        command = command.replace("srmgap:", "python: -m srmgap")
        words = shlex.split(command.replace("python:", f"{home}/env/bin/python"))
        done = subprocess.run(
            words, env=environment, capture_output=True, errors="replace", timeout=120
        )
        assert (done.returncode != 0) == status, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout + done.stderr * status

    run("gst-inspect-1.0 srmgap", status=1)  # which also leaves a cached list without it
    run("srmgap: gstreamer")
    return run


def raw(frames, name="in.raw"):
    """The start of a pipeline that plays these frames."""
    Path(name).write_bytes(np.stack(frames).tobytes())
    height, width = frames[0].shape[:2]
    return f"filesrc location={name} ! rawvideoparse width={width} height={height} format=bgr"


def verdicts(output):
    lines = [line for line in output.splitlines() if "srmgap-verdict" in line]
    fields = [
        dict(re.findall(r"(\w+)=\(\w+\)([^,]+)", line.partition("record=")[0])) for line in lines
    ]
    return [(int(f["frame"]), float(f["score"]), f["tampered"] == "true") for f in fields]


@pytest.mark.parametrize(
    "caps",
    [
        "format=BGR", "format=BGRx", "format=NV12", "format=YUY2",
        "format=I420,colorimetry=bt709", "format=NV12,colorimetry=1:4:0:0",
    ],
)  # fmt: skip
def test_each_format_passes_untouched_and_is_judged_in_its_own_colours(run, detector, caps):
    frames = [read_picture(path)[:, :598] for path in (GENUINE, SPLICED)]  # rows get padding
    padded = [np.pad(frame.reshape(400, -1), ((0, 0), (0, 2))) for frame in frames]
    source = f"{raw(padded).replace('1796', '598')} ! videoconvert dither=none ! video/x-raw,{caps}"
    branches = (
        f"tee name=t ! queue ! filesink location=a t. ! queue ! srmgap {FAST} ! filesink location=b"
    )
    found = verdicts(run(f"gst-launch-1.0 -m {source} ! {branches}"))
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert [(frame, tampered) for frame, _, tampered in found] == [(0, False), (1, True)]
    expected = [detector.predict(frame).score for frame in frames]
    assert [score for _, score, _ in found] == pytest.approx(
        expected, abs=0.15 if "BGR" not in caps else 1e-6
    )


def test_the_caps_colour_range_is_used(run, detector):
    buffer = cv2.cvtColor(read_picture(GENUINE)[:64, :96], cv2.COLOR_BGR2YUV_I420)
    Path("in.raw").write_bytes(buffer.tobytes())
    source = (
        "filesrc location=in.raw ! rawvideoparse width=96 height=64 format=i420 colorimetry=1:4:0:0"
    )
    ((_, score, _),) = verdicts(run(f"gst-launch-1.0 -m {source} ! srmgap {FAST} ! fakesink"))
    full, limited = (
        detector.predict(buffer, "i420", colour=c).score for c in ("bt601-full", "bt601")
    )
    assert score == pytest.approx(full, abs=1e-6) != limited


def test_properties_reach_the_detector_and_a_bad_one_stops_the_pipeline(run):
    source = raw([read_picture(SPLICED)])
    for option in ('ignore="0,0,9,9;200,50,380,200"', "roi=0,250,600,400", "threshold=1"):
        ((_, _, tampered),) = verdicts(
            run(f"gst-launch-1.0 -m {source} ! srmgap {FAST} {option} ! fakesink")
        )
        assert not tampered
    assert "absent.onnx" in run(f"gst-launch-1.0 {source} ! srmgap model=absent.onnx ! fakesink", 1)


def test_a_live_pipeline_loses_no_buffer_and_the_newest_is_judged(run):
    source = "videotestsrc is-live=true num-buffers=40 pattern=black"
    caps = "video/x-raw,format=NV12,width=2560,height=1440,framerate=200/1"
    output = run(f"gst-launch-1.0 -mv {source} ! {caps} ! srmgap {FAST} ! fakesink silent=false")
    frames = [frame for frame, _, _ in verdicts(output)]
    assert output.count("chain ") == 40 and len(frames) < 30 and frames[-1] == 39


def test_the_c_example_reads_verdicts_and_alarms(run):
    flags = run("pkg-config --cflags --libs gstreamer-1.0")
    run(f"cc -Wall -Werror {ROOT}/examples/gstreamer_messages.c -o watch {flags}")
    lines = run(f"./watch '{raw(incident())} ! srmgap ! fakesink'").splitlines()
    alarms = [line for line in lines if "alarm" in line]
    assert alarms == ["frame 10: alarm_start (tampered)", "frame 30: alarm_end (tampered)"]
    assert len(lines) == 37 and lines[-1] == "34 frames judged: whole"


def played(run, pipeline, *options):
    player = Path(__file__).parents[1] / "support" / "gstreamer_player.py"
    output = run(f"python: {player} '{pipeline} ! fakesink name=sink' {' '.join(options)}")
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize(
    ("format", "cropper"),
    [
        ("I420", "theoraenc quality=63 ! theoradec"),
        *((name, "videocrop left=38 top=22 right=8") for name in ("NV12", "YUY2", "BGRx")),
    ],
)
def test_only_what_crop_metadata_shows_is_judged(run, format, cropper):
    source = raw([read_picture(SPLICED)[:390, :588]])
    pipeline = f"{source} ! videoconvert ! video/x-raw,format={format} ! {cropper} ! srmgap {FAST}"
    (copied, _), (marked, _, crops) = played(run, pipeline), played(run, pipeline, "--crop")
    assert crops == {"buffers with a crop": 1}
    assert all(marked[key] == copied[key] for key in ("width", "height", "scores", "regions"))


def test_a_live_camera_that_falls_silent_is_lost_and_its_video_ends_broken(run):
    source = "videotestsrc is-live=true ! valve name=gate"
    *_, alarm, end = played(run, f"{source} ! srmgap {FAST}", "--silence")
    assert (alarm["event"], alarm["cause"]) == ("alarm_start", "lost")
    assert (end["event"], end["ending"]) == ("video_end", "broken")


def test_the_camera_model_is_named(run):
    source = f"{raw([read_picture(SPLICED)])} ! videoconvert ! video/x-raw,format=NV12"
    record, _ = played(run, f"{source} ! srmgap model=camera {FAST}")
    assert record["model"] == Model.load("camera").sha256


def test_a_pipeline_is_a_source_and_what_it_prints_stays_out_of_the_json(run):
    # This sink stands for a camera's driver: it writes to standard output from C.
    noisy = "fdsink fd=1 async=false"
    source = (
        f"fakesrc num-buffers=1 sizetype=fixed filltype=random ! {noisy} videotestsrc is-live=true"
    )
    output = run(f"srmgap: predict '{source} ! appsink drop=true' --json --max-frames 3")
    assert [json.loads(line)["width"] for line in output.splitlines()[:-1]] == [320] * 3
    assert "no element absentsrc" in run("srmgap: predict 'absentsrc pw=x ! queue'", 1)


def test_without_the_bindings_the_cure_is_named(detector, monkeypatch):
    monkeypatch.setitem(sys.modules, "gi", None)
    with pytest.raises(InputError, match="python3-gi"):
        next(detector.stream("csi://0"))
