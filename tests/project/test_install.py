"""The package as users get it: from a wheel and from git, with no extra, outside the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

from packaging.requirements import Requirement

from support.pictures import ROOT, SPLICED, program


def run(*command):
    return subprocess.check_output(list(map(str, command)), text=True, timeout=400)


def test_a_plain_install_judges_a_picture(tmp_path):
    git = [program("git"), "-C", "clone", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    ignored = shutil.ignore_patterns(".*", "*.so", "__pycache__", "runs", "dist")
    shutil.copytree(ROOT, "clone", ignore=ignored)
    for step in ("init -q", "add .", "commit -q -m copy"):
        run(*git, *step.split())
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "wheel", "-q", "--no-deps", f"git+file://{tmp_path}/clone")
    shutil.rmtree("clone")
    (wheel,) = tmp_path.glob("*.whl")
    run("env/bin/pip", "install", "-q", "--no-compile", wheel)

    record = json.loads(run("env/bin/srmgap", "predict", SPLICED, "--json"))
    assert record["tampered"] and record["backend"] == "cpu"
    installed = run("env/bin/pip", "list")
    assert not [name for name in ("torch", "onnx", "llvmlite") if name in installed]
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert all(name.startswith("srmgap") for name in tops)
    for command in ("report", "gstreamer", "train", "evaluate", "paper", "export", "benchmark"):
        assert "usage" in run("env/bin/srmgap", command, "--help")
    refusal = subprocess.run(["env/bin/srmgap", "export"], capture_output=True, text=True)
    assert "pip install '.[export]'" in refusal.stderr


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
