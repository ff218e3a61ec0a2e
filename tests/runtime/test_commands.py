import io
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from srmgap.commands.doctor import clashes
from support.pictures import (
    COMMAND,
    GENUINE,
    NO_SLOWER_CHECKS,
    SPLICED,
    incident,
    program,
    write_video,
)


def test_a_folder_with_strays_and_a_bad_file(srmgap):
    Path("in [x]").mkdir()
    shutil.copy(GENUINE, "in [x]/a.JPG")
    shutil.copy(SPLICED, "in [x]/ü")
    for name in (".DS_Store", "._a.JPG", "notes.txt", "b.jpg"):
        Path("in [x]", name).write_text("not a picture")
    outcome = srmgap("predict", "in [x]", "--json")
    found = [(Path(r["source"]).name, r.get("tampered", "error" in r)) for r in outcome.records]
    assert found == [("a.JPG", False), ("b.jpg", True), ("ü", True)]
    assert outcome.status == 1 and "b.jpg: not a picture" in outcome.err
    assert len(srmgap("predict", "in [x]/*.JPG", "--json").records) == 1


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([SPLICED], 0),
        (["*.jpg"], 1),
        (["."], 1),
        ([SPLICED, "--model", "absent.onnx"], 1),
        ([SPLICED, "--threshold", "2"], 2),
        ([SPLICED, "--roi", "1,2"], 2),
        ([], 2),
    ],
)
def test_exit_status(srmgap, arguments, status):
    outcome = srmgap("predict", *arguments)
    assert outcome.status == status and bool(outcome.err) == bool(status)


def test_overlays_replace_nothing(srmgap):
    for name in ("a/1.jpg", "b/1.jpg", "a/1.png", "a/1.jpg.overlay.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(SPLICED, name)
    assert srmgap("predict", "a", "b", "--save", "a", "--no-copy-move").status == 0
    contents = [path.read_bytes() for path in Path("a").rglob("[!.]*.*")]
    assert len(contents) == 7 and contents.count(SPLICED.read_bytes()) == 3


def test_a_name_cannot_steer_the_terminal(srmgap):
    name = os.fsdecode(b"a\x1b[2J\n\xff.jpg")
    shutil.copy(GENUINE, name)
    outcome = srmgap("predict", name, "--save", "out")
    assert outcome.status == 0 and "\x1b" not in outcome.out and outcome.out.count("\n") == 1


def test_a_missing_extra_prints_its_install_line(srmgap, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    outcome = srmgap("train", ".")
    assert outcome.status == 1 and "pip install '.[train]'" in outcome.err


def test_show_opens_a_window_or_says_why_not(srmgap, monkeypatch):
    pytest.importorskip("tkinter")
    monkeypatch.delenv("DISPLAY", raising=False)
    video = write_video("a.mp4", incident(2, 2, 0))
    assert "needs a display" in srmgap("predict", video, "--show").err
    command = [program("xvfb-run"), "-a", *COMMAND, "predict", video, "--show"]
    assert b"2 tampered" in subprocess.check_output(command, timeout=60)


def test_doctor(srmgap):
    (report,) = srmgap("doctor", "--json", "--require", "cpu").records
    assert report["backends"]["cpu"]["ready"] and "numpy" in report["libraries"]
    outcome = srmgap("doctor", "--require", "tensorrt")
    assert outcome.status == 1 and "tensorrt is required" in outcome.err


def test_doctor_finds_clashing_installs():
    libraries = {
        "onnxruntime": "1",
        "onnxruntime-gpu": "1",
        "opencv-python": "4",
        "cuda-bindings": "13.0",
    }
    found = "\n".join(clashes(libraries, "12.6", on_jetson=True))
    assert all(word in found for word in ("overwrite", "JetPack", "cuda-bindings==12.*"))
    assert not clashes({"onnxruntime": "1", "cuda-bindings": "12.9"}, "13.0", on_jetson=False)


def test_overlays_mirror_the_folders_and_are_not_judged_next_time(srmgap):
    for name, path in (("in/x/1.jpg", SPLICED), ("in/y/1.jpg", GENUINE)):
        Path(name).parent.mkdir(parents=True)
        shutil.copy(path, name)
    first = srmgap("predict", "in", "--save", "in/z", "--json").records
    assert [r["overlay"] for r in first] == ["in/z/x/1.jpg.overlay.jpg", "in/z/y/1.jpg.overlay.jpg"]
    again = srmgap("predict", "in", "--save", "flagged", "--flagged", "--json")
    assert [r.get("overlay") for r in again.records] == ["flagged/x/1.jpg.overlay.jpg", None]
    assert "an overlay that srmgap saved" in again.err


def test_a_clip_is_saved_around_each_alarm_and_no_more(srmgap, detector):
    video = write_video("a.mp4", incident(20, 6, 30))
    options = ["--save", "out", "--flagged", "--before", 0.41, *NO_SLOWER_CHECKS]
    assert srmgap("predict", video, *options).status == 0
    # Ten frames before the alarm at frame 24, and those until it ends at frame 40.
    assert len(list(detector.stream("out/a.mp4.overlay.mp4"))) == 26


@pytest.mark.parametrize("source", ["picture", "video"])
def test_a_full_disk_is_a_message_and_leaves_no_cut_picture(source):
    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    path = SPLICED if source == "picture" else write_video("a.mp4", incident(3, 0, 0))
    command = [*COMMAND, "predict", path, "--save", "out"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=small_files)
    assert done.returncode == 1 and "srmgap: cannot" in done.stderr
    assert "Traceback" not in done.stderr and not list(Path("out").glob("*.jpg"))


@pytest.mark.parametrize("redirect", [">&-", ">/dev/full"])
def test_standard_output_that_takes_nothing_is_a_message(redirect):
    line = f"{shlex.join([*COMMAND, 'predict', str(GENUINE)])} {redirect}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("srmgap: ")
    assert done.stderr.count("\n") == 1


def test_standard_input_takes_raw_frames_video_and_pictures(srmgap, monkeypatch):
    def piped(content, *options):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(content)))
        outcome = srmgap("predict", "-", "--json", *options, *NO_SLOWER_CHECKS)
        return outcome.status, [
            record.get("tampered", "error") for record in outcome.records if "event" not in record
        ]

    frames = incident(1, 1, 0)
    raw = b"".join(cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420).tobytes() for frame in frames)
    layout = "--format", "i420", "--size", "600x400"
    assert piped(raw, *layout) == (0, [False, True])
    assert piped(raw[:-1], *layout) == (1, [False, "error"])
    assert piped(Path(write_video("a.mkv", frames)).read_bytes()) == (0, [False, True])
    assert piped(GENUINE.read_bytes() + SPLICED.read_bytes()) == (0, [False, True])
    assert piped(SPLICED.read_bytes()) == (0, [True])
    assert piped(raw) == (1, ["error"])


@pytest.mark.parametrize(
    "arguments",
    [
        "predict a.jpg --output new --report ./new",
        "predict a.jpg --output new --report here/new",
        "predict a.jpg --save new --output new",
        "predict --list empty --output empty",
        "predict empty --report here/empty",
        "report empty -o linked",
    ],
)
def test_no_output_replaces_another_or_an_input(srmgap, arguments):
    shutil.copy(GENUINE, "a.jpg")
    Path("empty").touch()
    os.link("empty", "linked")
    os.symlink(".", "here")
    outcome = srmgap(*arguments.split())
    assert outcome.status == 2 and ("both name" in outcome.err or "is the input" in outcome.err)
    assert not Path("new").exists() and not Path("empty").read_bytes()


def test_no_output_replaces_what_is_printed(srmgap, monkeypatch):
    with open("r.html", "w") as printed:
        monkeypatch.setattr(sys, "stdout", printed)
        outcome = srmgap("predict", GENUINE, "--json", "--report", "r.html")
    assert outcome.status == 2 and "standard output" in outcome.err
