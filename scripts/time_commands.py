"""Time `srmgap predict` on folders of JPEGs and on a video, as a user would run it.

The inputs are made from a folder of photos, and Python's start is included. Run it on a quiet
machine, in the environment that holds the srmgap to be timed.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
from PIL import Image

from srmgap import Detector
from srmgap_bench.jobs import NETWORK_ALONE

FOLDERS = {(384, 256): 400, (640, 480): 150, (1632, 1224): 60, (4000, 3000): 12}  # how many of each
VIDEO_SIZE, VIDEO_FRAMES, FRAMES_A_SCENE = (1920, 1080), 300, 30
CHECKS_OFF = [f"--no-{name.replace('_', '-')}" for name in NETWORK_ALONE]


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: int  # at the peak, of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.processor_seconds:.2f} s of CPU, {self.megabytes} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, help="a folder of genuine JPEGs, the larger the better"
    )
    parser.add_argument("--against", metavar="COMMAND", help="another srmgap, to time in turn")
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown (default: 3)")
    parser.add_argument("--no-video", action="store_true", help="time only the folders")
    args = parser.parse_args()
    photos = [path for path in sorted(args.photos.rglob("*")) if path.suffix.lower() == ".jpg"]
    if not photos:
        parser.error(f"there is no .jpg file in {args.photos}")
    photos.sort(key=lambda path: -path.stat().st_size)
    ours = [sys.executable, "-m", "srmgap"]
    programs = [ours, shlex.split(args.against)] if args.against else [ours]
    with tempfile.TemporaryDirectory() as scratch:
        for (width, height), count in FOLDERS.items():
            folder = make_folder(Path(scratch, str(width)), photos, (width, height), count)
            commands = [[*program, "predict", str(folder)] for program in programs]
            compare(f"{count} JPEGs of {width}x{height}", commands, args.rounds)
        if args.no_video:
            return
        video = make_video(Path(scratch, "pans.mp4"), photos)
        command = [*ours, "predict", str(video)]
        compare(f"{VIDEO_FRAMES} frames of 1080p H.264", [command], args.rounds)
        pairs = [(run(command + CHECKS_OFF).seconds, time_parts(video)) for _ in range(args.rounds)]
        whole, parts = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"The same with the slower checks off: {whole:.2f} s; "
            f"the network and the decoder alone: {parts:.2f} s ({whole / parts - 1:+.0%})"
        )


def compare(job: str, commands: Sequence[Sequence[str]], rounds: int) -> None:
    """The commands take turns, so that a drift in the machine's speed falls on all of them."""
    runs = [[run(command) for command in commands] for _ in range(rounds)]
    ours, *others = (statistics.median_low(of_one) for of_one in zip(*runs, strict=True))
    against = "".join(
        f"; against {other}: {other.seconds / ours.seconds:.2f} times as fast, "
        f"{other.processor_seconds / ours.processor_seconds:.2f} by CPU time"
        for other in others
    )
    print(f"{job}: {ours}{against}", flush=True)


def run(command: Sequence[str]) -> Cost:
    # Linux would credit a direct child with this process's own peak.
    meter = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    seconds, used, kilobytes = subprocess.check_output(
        [sys.executable, "-c", meter, *command]
    ).split()
    return Cost(float(seconds), float(used), int(kilobytes) // 1024)


def time_parts(video: Path) -> float:
    """Seconds to decode the video, and then to run the network on as many frames."""
    with av.open(os.fspath(video)) as container, Detector(**NETWORK_ALONE) as detector:
        container.streams.video[0].codec_context.thread_count = 1
        buffer = detector.lend_frame(*VIDEO_SIZE[::-1])
        began = time.perf_counter()
        (last,) = islice(container.decode(video=0), VIDEO_FRAMES - 1, None)
        buffer[:] = last.to_ndarray(format="bgr24")
        for _ in range(VIDEO_FRAMES):
            detector.predict(buffer)
        return time.perf_counter() - began


def make_folder(folder: Path, photos: Sequence[Path], size: tuple[int, int], count: int) -> Path:
    folder.mkdir()
    for number, photo in enumerate(islice(cycle(photos), count)):
        resized(photo, size).save(folder / f"{number}.jpg", quality=90)
    return folder


def make_video(path: Path, photos: Sequence[Path]) -> Path:
    """A slow pan over each of a few photos."""
    width, height = VIDEO_SIZE
    with av.open(os.fspath(path), "w") as container:
        stream: Any = container.add_stream("libx264", 30, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = VIDEO_SIZE
        for photo in islice(cycle(photos), VIDEO_FRAMES // FRAMES_A_SCENE):
            scene = resized(photo, (width + 2 * FRAMES_A_SCENE, height))
            for left in range(0, 2 * FRAMES_A_SCENE, 2):
                frame = av.VideoFrame.from_image(scene.crop((left, 0, left + width, height)))
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def resized(photo: Path, size: tuple[int, int]) -> Image.Image:
    with Image.open(photo) as image:
        return image.convert("RGB").resize(size, Image.Resampling.BICUBIC)


if __name__ == "__main__":
    main()
