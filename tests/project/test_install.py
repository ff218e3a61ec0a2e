"""The package as users get it: from a wheel and from git, with no extra, outside the checkout."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from srmgap.frames.pictures import read_picture
from srmgap_bench.inputs import in_format
from support.pictures import ROOT, SPLICED, incident, program, write_video


def run(*command):
    return subprocess.check_output(list(map(str, command)), text=True, timeout=400)


@pytest.fixture(autouse=True)
def only_what_is_installed(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("wheel")):
        return build_wheel(Path.cwd())


def build_wheel(folder):
    git = [program("git"), "-C", "clone", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    ignored = shutil.ignore_patterns(".*", "*.so", "__pycache__", "runs", "dist")
    shutil.copytree(ROOT, "clone", ignore=ignored)
    for step in ("init -q", "add .", "commit -q -m copy"):
        run(*git, *step.split())
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "wheel", "-q", "--no-deps", f"git+file://{folder}/clone")
    shutil.rmtree("clone")
    (wheel,) = folder.glob("*.whl")
    return wheel


def test_a_plain_install_judges_a_picture_and_a_video(wheel):
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "-q", "--no-compile", wheel)

    record = json.loads(run("env/bin/srmgap", "predict", SPLICED, "--json"))
    assert record["tampered"] and record["backend"] == "cpu"
    assert "1 alarms" in run("env/bin/srmgap", "predict", write_video("a.mp4", incident(0, 6, 0)))
    installed = run("env/bin/pip", "list")
    assert not [name for name in ("torch", "onnx", "llvmlite") if name in installed]
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert all(name.startswith("srmgap") for name in tops)
    for command in ("report", "gstreamer", "train", "evaluate", "paper", "export", "benchmark"):
        assert "usage" in run("env/bin/srmgap", command, "--help")
    refusal = subprocess.run(["env/bin/srmgap", "export"], capture_output=True, text=True)
    assert "pip install '.[export]'" in refusal.stderr


FRAMES_ALONE = """if True:
    import sys, numpy, srmgap
    detector, frame = srmgap.Detector(), numpy.load(sys.argv[1])
    for result in (detector.predict(frame, "nv12"), detector.feed().predict(frame, "nv12")):
        assert result.tampered and result.to_dict()["regions"]
    print(*result.notes["copy_move"])
    for more in (
        lambda: detector.predict(sys.argv[2]),
        lambda: detector.predict(numpy.zeros((64, 64, 3), "uint8")),
        lambda: list(detector.stream(sys.argv[2])),
        result.plot,
        lambda: result.mask,
    ):
        try:
            more()
        except srmgap.MissingExtraError as error:
            print(error)"""


def test_the_install_for_frames_alone_is_small_and_names_what_it_lacks(wheel):
    (packages,) = re.findall(
        r"pip install --no-deps \. (.+)", (ROOT / "docs/deployment.md").read_text()
    )
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "-q", "--no-deps", wheel, *packages.split())
    assert sum(path.lstat().st_size for path in Path("env/lib").rglob("*")) < 100e6
    np.save("frame.npy", in_format(read_picture(SPLICED), "nv12"))
    lines = run("env/bin/python", "-c", FRAMES_ALONE, "frame.npy", SPLICED).splitlines()
    assert len(lines) == 6 and all("pip install" in line for line in lines)
    refusal = subprocess.run(["env/bin/srmgap", "predict", SPLICED], capture_output=True, text=True)
    assert "pip install" in refusal.stderr and "Traceback" not in refusal.stderr


def needs(**platform):
    requirements = map(Requirement, metadata.requires("srmgap"))
    return {
        r.name for r in requirements if not r.marker or r.marker.evaluate(platform | {"extra": ""})
    }


def test_nothing_lands_on_a_jetsons_opencv_or_on_onnxruntime_gpu():
    jetson = needs(
        sys_platform="linux", platform_machine="aarch64", platform_release="5.15.148-tegra"
    )
    assert not jetson & {"opencv-python-headless", "onnxruntime"}
    mac = needs(sys_platform="darwin", platform_machine="arm64", platform_release="24.0")
    assert mac >= {"opencv-python-headless", "onnxruntime"}
