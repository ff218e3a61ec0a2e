"""Footage from a fixed camera, drawn in gray, and ways to show it to a check over time."""

import io
import math

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from srmgap.checks.over_time import Moment
from srmgap.frames.frame import Frame, Origin
from srmgap.geometry import cells
from srmgap.model.metadata import CheckSettings
from support.pictures import ROOT

WIDTH, HEIGHT, FPS = 320, 192, 10
LIMIT = 3.0


def scene(name="genuine-coffee.jpg", size=(WIDTH, HEIGHT)):
    return np.array(Image.open(ROOT / "samples" / name).convert("L").resize(size))


def with_walkers(picture, seconds):
    """Three dark figures, whose paths never come round again."""
    picture, (height, width) = picture.copy(), picture.shape
    for pace in (math.sqrt(2) / 2, math.sqrt(3) / 2, math.sqrt(5) / 2):
        x = 0.45 + 0.25 * math.sin(seconds * pace) + 0.18 * math.sin(seconds * pace**2 / math.e)
        y = 0.4 + 0.22 * math.sin(seconds * pace / math.pi + 9 * pace)
        picture[int(y * height) :, int(x * width) :][: height // 5, : width // 14] //= 4
    return picture


def with_noise(picture, number, levels=3):
    noise = np.random.default_rng(number).standard_normal(picture.shape, np.float32)
    return (picture + levels * noise).clip(0, 255).astype(np.uint8)


def with_text(picture, text, place, size=14, anchor="lt", backing=None, ink=255, **style):
    """The picture, and the box of the letters."""
    image = Image.fromarray(picture.copy())
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    left, top, right, bottom = box = pen.textbbox(place, text, font, anchor)
    if backing is not None:
        pen.rectangle((left - 3, top - 3, right + 3, bottom + 3), backing)
    pen.text(place, text, ink, font, anchor, **style)
    return np.array(image), box


def with_clock(picture, seconds, place=(6, 6)):
    return with_text(picture, f"2031-05-17 08:14:{seconds:05.2f}", place, backing=0)[0]


def save(frames, file, bits=150_000):
    with av.open(file, "w", "matroska") as container:
        options = {"preset": "veryfast", "g": str(2 * FPS), "bf": "0", "threads": "1"}
        height, width = frames[0].shape
        stream = container.add_stream(
            "libx264", FPS, options, bit_rate=bits, width=width, height=height
        )
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
    return file


def encoded(frames, bits=150_000):
    with av.open(io.BytesIO(save(frames, io.BytesIO(), bits).getvalue())) as container:
        return [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]


def moment(picture, seconds, hot=(), covered=None):
    """`hot` holds the boxes in which the network is to have seen seams."""
    logits = np.full(tuple(map(cells, picture.shape)), -5, np.float32)
    for left, top, right, bottom in hot:
        logits[int(top) // 16 : cells(int(bottom)), int(left) // 16 : cells(int(right))] = LIMIT + 2
    frame = Frame.of_arrays([picture])
    frame.origin = Origin(time=seconds)
    return Moment(frame, seconds, covered, logits, LIMIT)


def new(kind):
    return kind(CheckSettings(threshold=0.5))


def hits(kind, frames, times=None, covered=None):
    """The findings that pass an uncalibrated threshold, by their frames' times."""
    check, times = new(kind), np.arange(len(frames)) / FPS if times is None else times
    found = {t: check.follow(moment(f, t, (), covered)) for f, t in zip(frames, times, strict=True)}
    return {seconds: finding for seconds, finding in found.items() if finding.evidence > 0}
