"""Runs `srmgap predict` on stand-in RTSP cameras, and reports their verdicts, ages and its memory.

    python scripts/watch_cameras.py                   # eight 720p cameras, for a minute
    python scripts/watch_cameras.py --cameras 2 --dead 2 --size 320x240 --fps 2 --seconds 3600

It needs Linux, ffmpeg and mediamtx. Everything is served on this machine's loopback address.
Each camera plays one short clip over and over, so an alarm from `replay` is right.
"""

import argparse
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

SCENE = Path(__file__).parents[1] / "samples" / "genuine-coffee.jpg"
CLIP_SECONDS = 10
READINGS = 12  # of the memory, evenly over the run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--dead", type=int, default=0, help="more, that refuse every connection")
    parser.add_argument("--size", default="1280x720")
    parser.add_argument("--fps", type=int, default=25)
    parser.add_argument("--seconds", type=float, default=60)
    args, options = parser.parse_known_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        clip = make_clip(folder, args.size, args.fps)
        urls = stack.enter_context(served(folder, clip, args.cameras))
        urls += [dead_camera(stack, ("http", "rtsp")[n % 2]) for n in range(args.dead)]
        watch(urls, args.seconds, options)


def make_clip(folder: Path, size: str, fps: int) -> Path:
    """Encoded once and then only copied, so that the cameras cost next to nothing."""
    scene = f"scale={size},noise=alls=6:allf=t,format=yuv420p"
    encoding = f"-c:v libx264 -preset ultrafast -crf 28 -g {fps}".split()
    subprocess.run(
        ["ffmpeg", "-v", "error", "-nostdin", "-loop", "1", "-framerate", str(fps), "-i", SCENE,
         "-t", str(CLIP_SECONDS), "-vf", scene, *encoding, folder / "clip.mp4"],
        check=True,
    )  # fmt: skip
    return folder / "clip.mp4"


@contextmanager
def served(folder: Path, clip: Path, count: int) -> Iterator[list[str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    (folder / "mediamtx.yml").write_text(
        f"{off}rtspAddress: {address}\nrtspTransports: [tcp]\npaths:\n  all_others:\n"
    )
    urls = [f"rtsp://{address}/camera{number}" for number in range(count)]
    sending = "-c copy -rtsp_transport tcp -f rtsp".split()
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        stack.enter_context(running(["mediamtx"], cwd=folder, stdout=log))
        wait_for(folder / "log", "[RTSP]", 1)
        for url in urls:
            reading = ["ffmpeg", "-v", "error", "-nostdin", "-re", "-stream_loop", "-1", "-i", clip]
            stack.enter_context(running([*reading, *sending, url]))
        wait_for(folder / "log", "is publishing", count)
        yield list(urls)


def dead_camera(stack: ExitStack, scheme: str) -> str:
    """A port that is held, and never listened on."""
    holder = stack.enter_context(socket.socket())
    holder.bind(("127.0.0.1", 0))
    return f"{scheme}://127.0.0.1:{holder.getsockname()[1]}/dead"


def watch(urls: Sequence[str], seconds: float, options: Sequence[str]) -> None:
    command = [
        sys.executable,
        "-m",
        "srmgap",
        "predict",
        *urls,
        "--json",
        "--wait",
        "inf",
        *options,
    ]
    verdicts: Counter[str] = Counter()
    alarms: Counter[str | None] = Counter()
    ages, began, readings = [], None, 0
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for record in map(json.loads, process.stdout or ()):
            if record.get("event") == "alarm_start":
                alarms[", ".join(record.get("checks", ())) or record.get("cause")] += 1
            if "verdict" not in record:
                continue
            verdicts[record["source"]] += 1
            ages.append(record["age"])
            began = began or time.monotonic()
            if (elapsed := time.monotonic() - began) >= (readings + 1) * seconds / READINGS:
                print(f"{elapsed:6.0f} s: {resident_megabytes(process.pid):.1f} MB", flush=True)
                if (readings := readings + 1) == READINGS:
                    break
        else:
            sys.exit(f"srmgap ended early: {' '.join(command)}")
    counts = verdicts.values()
    print(
        f"{len(counts)} cameras got {min(counts)} to {max(counts)} verdicts each, "
        f"at a median age of {1e3 * statistics.median(ages):.0f} ms; alarms: {dict(alarms)}"
    )


def resident_megabytes(pid: int) -> float:
    (kibibytes,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def wait_for(log: Path, words: str, count: int) -> None:
    deadline = time.monotonic() + 60
    while log.read_text().count(words) < count:
        if time.monotonic() > deadline:
            sys.exit(f"the cameras did not start:\n{log.read_text()}")
        time.sleep(0.1)


@contextmanager
def running(command: Sequence[Any], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    main()
