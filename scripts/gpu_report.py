"""Run every GPU test and the GPU benchmark on this checkout, and write a report.

Nothing is installed: the packages are imported from the checkout.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("runtime", "export", "train", "benchmarks")
BENCHMARK = "-m srmgap benchmark --threads 1 --seconds 0.3"
CAMERA = f"{BENCHMARK} --model camera --size 1920x1080"
# Arguments to Python, and a limit in seconds. The limits add up to under seven minutes.
STEPS = {
    "export cuda": ("-m srmgap export --format cuda", 30),
    "prove the camera model": ("-m srmgap doctor --model camera --require cuda", 10),
    "export tensorrt": ("-m srmgap export --format tensorrt --input nv12", 60),
    "doctor": ("-m srmgap doctor", 10),
    "tests": (
        "-m pytest -q -m gpu -p no:cacheprovider tests/gpu tests/project/test_examples.py",
        85,
    ),
    "from device memory": (f"{BENCHMARK} --memory device --size 128x128 1920x1080", 12),
    "from pinned memory": (f"{BENCHMARK} --memory pinned --size 128x128 1920x1080", 12),
    "NV12 from pinned memory": (f"{BENCHMARK} --memory pinned --format nv12 --size 1920x1080", 10),
    "camera model, NV12 from pinned memory": (f"{CAMERA} --memory pinned --format nv12", 10),
    "camera model's peers": (f"{CAMERA} --memory device --peers", 80),
    "peers": (f"{BENCHMARK} --memory device --size 1920x1080 --peers", 80),
}


# TensorRT and PyAV are not among them: the steps and tests that need those are left out.
NEEDED = (
    "cuda.bindings", "cv2", "filelock", "google.protobuf", "msgspec", "onnx", "onnxruntime", "PIL",
    "platformdirs", "pytest", "simplejpeg", "threadpoolctl", "torch", "tqdm", "triton",
)  # fmt: skip


def is_installed(module: str) -> bool:
    parent = module.rpartition(".")[0]
    return (not parent or is_installed(parent)) and find_spec(module) is not None


def run(arguments: str, limit: int, environment: dict[str, str]) -> tuple[bool, str]:
    command = [sys.executable, *arguments.split()]
    try:
        done = subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, timeout=limit
        )
    except subprocess.TimeoutExpired as late:
        return False, (late.stdout or b"").decode(errors="replace") + f"stopped after {limit} s"
    return not done.returncode, (done.stdout + done.stderr).decode(errors="replace")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=Path("gpu-report.txt"))
    parser.add_argument("--patience", type=int, default=1, help="multiply the time limits")
    args = parser.parse_args()
    if missing := [module for module in NEEDED if not is_installed(module)]:
        parser.error(
            f"Python cannot import {', '.join(missing)}. Install them, or add them to PYTHONPATH"
        )
    steps = dict(STEPS)
    if not any(map(is_installed, ("tensorrt", "tensorrt_rtx"))):
        del steps["export tensorrt"]
    failed = False
    with tempfile.TemporaryDirectory() as cache, args.output.open("w") as report:
        paths = [*(str(ROOT / name) for name in FOLDERS), os.environ.get("PYTHONPATH", "")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "SRMGAP_CACHE": cache}
        for name, (arguments, limit) in steps.items():
            began = time.monotonic()
            passed, output = run(arguments, limit * args.patience, environment)
            failed |= not passed
            heading = f"== {name}: {'ok' if passed else 'FAILED'}, {time.monotonic() - began:.0f} s"
            for stream in (report, sys.stdout):
                print(heading, output, sep="\n", file=stream, flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
