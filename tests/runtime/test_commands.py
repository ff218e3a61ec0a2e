import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from srmgap.commands.doctor import clashes
from support.pictures import COMMAND, GENUINE, SPLICED, incident, program, write_video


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
