"""Time a camera's frames in this srmgap and in another, in turn, through the public API alone.

python scripts/time_frames.py --against old-environment/bin/python
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.commands import arguments
from srmgap.commands.terminal import table
from srmgap_bench import inputs

# For each line that it reads, it judges a few frames and prints their times.
_JUDGE = """
import sys, time, numpy, srmgap
file, format, model, threads = sys.argv[1:]
frames = numpy.load(file)
with srmgap.Detector(model or None, "cpu", threads=int(threads)) as detector:
    for _ in sys.stdin:
        times = []
        for frame in [*frames, *frames]:
            started = time.perf_counter()
            detector.predict(frame, format).verdict
            times.append((time.perf_counter() - started) * 1e3)
        print(*times[1:], flush=True)
"""
_SETTLE_SECONDS = 0.02  # for the last one's threads to fall asleep


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--against", required=True, metavar="PYTHON", help="a command that runs the other's Python")
    add(
        "--model", nargs="+", default=["default", "camera"], help="ours; the other runs its default"
    )
    add("--size", type=arguments.size, default=(1920, 1080))
    add("--format", choices=("nv12", "i420", "yuyv", "bgrx"), default="nv12")
    add("--threads", type=arguments.positive, default=2)
    add("--rounds", type=arguments.positive, default=12)
    args = parser.parse_args()
    sides = {"the other": (shlex.split(args.against), "")}
    sides |= {f"this, {model}": ([sys.executable], model) for model in args.model}
    times: dict[str, list[float]] = {name: [] for name in sides}
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "frames.npy")
        scenes = inputs.generated(*args.size).pixels
        np.save(file, [inputs.in_format(scene, args.format) for scene in scenes])
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
        judges: dict[str, Any] = {}
        for name, (python, model) in sides.items():
            command = [*python, "-c", _JUDGE, str(file), args.format, model, str(args.threads)]
            judges[name] = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
        for number in range(args.rounds + 1):
            for name, judge in judges.items():
                time.sleep(_SETTLE_SECONDS)
                print(file=judge.stdin)
                if not (taken := judge.stdout.readline().split()):
                    sys.exit(f"{name} failed")
                times[name] += map(float, taken if number else [])  # the first round warms up
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    table(
        ["", "p50, ms", "times as fast"],
        [[name, f"{ms:.2f}", f"{medians['the other'] / ms:.2f}"] for name, ms in medians.items()],
    )


if __name__ == "__main__":
    main()
