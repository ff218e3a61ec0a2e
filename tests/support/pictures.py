"""Pictures, videos and models to test with."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from srmgap.checks.registry import optional_checks
from srmgap.frames.frame import Frame
from srmgap.frames.pictures import read_picture

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
GENUINE, SPLICED = SAMPLES / "genuine-coffee.jpg", SAMPLES / "spliced-coffee.jpg"
CAT, COPY_MOVED = SAMPLES / "genuine-cat.jpg", SAMPLES / "copy-moved-astronaut.jpg"
SPLICE_BOX = (219, 67, 360, 183)
NETWORK_ALONE = {check.name: False for check in optional_checks()}
NO_SLOWER_CHECKS = [f"--no-{name.replace('_', '-')}" for name in NETWORK_ALONE]
COMMAND = (sys.executable, "-m", "srmgap")


def shared(*parts):
    """Research data that cannot be shipped; SRMGAP_TEST_DATA names its folder."""
    path = Path(os.environ.get("SRMGAP_TEST_DATA", ROOT.parent / "shared" / "data"), *parts)
    if not path.exists():
        pytest.skip(f"the test data has no {'/'.join(parts)}")
    return path


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *map(str, arguments)], check=True)


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def photo(height, width, seed=0):
    """A window onto the spliced sample, mirrored out to any size."""
    pixels = np.roll(read_picture(SPLICED), (-60 - 13 * seed, -200 - 29 * seed), (0, 1))
    spare = [
        (0, max(0, want - has)) for want, has in zip((height, width, 3), pixels.shape, strict=True)
    ]
    return np.ascontiguousarray(np.pad(pixels, spare, mode="reflect")[:height, :width])


def as_pil(pixels):
    return Image.fromarray(np.ascontiguousarray(pixels[..., ::-1]))


def jpeg(pixels, quality):
    content = io.BytesIO()
    as_pil(pixels).save(content, "JPEG", quality=quality)
    return np.array(Image.open(content))[..., ::-1].copy()


def without_history(path, seed=0):
    """A photo with no JPEG history, and nothing clipped."""
    scene = cv2.resize(read_picture(path)[7:, 5:], (600, 400), interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(seed).normal(0, 3, (400, 600, 1))
    return (30 + 0.75 * scene + grain).astype(np.uint8)


def lands_on(box, target=SPLICE_BOX):
    return np.abs(np.subtract(box, target)).max() <= 40


def write_video(path, frames, codec="libx264", container=None):
    import av

    with av.open(str(path), "w", format=container) as file:
        stream = file.add_stream(codec, 25, {"crf": "10", "preset": "ultrafast", "g": "5"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        file.mux(stream.encode(None))
    return path


def incident(before=6, during=10, after=18):
    """Frames in which a splice comes and goes."""
    genuine, spliced = read_picture(GENUINE), read_picture(SPLICED)
    return [genuine] * before + [spliced] * during + [genuine] * after


def on_device(detector, pixels):
    """A CUDA array that holds these bytes."""
    return detector.backend.stage(Frame((pixels,))).planes[0]
