"""Have ffmpeg forge held-out footage, for `srmgap evaluate`. Never train on the result.

No pixel here comes from srmgap's own synthesis. Every clip that is made from one source, forged
or genuine, gets the same last encoding. The sources are those of footage_sources.json, and one
that is not yet in the folder of clones is fetched. See docs/video.md.
"""

import argparse
import json
import random
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from burnt_in_text import stamps
from gather_photos import clone
from PIL import Image, ImageDraw, ImageFilter

SOURCES = Path(__file__).with_name("footage_sources.json")
USUAL_FPS = 15
LONG_SECONDS, SHORT_SECONDS = 6, 4  # the checks over time get longer clips than the others need
# Bits for each pixel of H.264: from 1080p at 25 frames and 3 Mbit/s to a substream's 512 kbit/s.
BITS_A_PIXEL = (0.06, 0.1, 0.15)
H265_SAVING = 0.6
KEY_FRAME_SECONDS = (1, 2, 2, 4)
LOOP_SECONDS = (1, 1.4, 2, 2.6)
ENCODERS = {
    "h264": "-c:v libx264 -preset veryfast -sc_threshold 0 -bf 0 -threads 1",
    "h265": "-c:v libx265 -preset ultrafast "
    "-x265-params log-level=error:pools=none:frame-threads=1:bframes=0:rc-lookahead=0",
}


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def crop(self) -> str:
        return f"crop={self.width}:{self.height}:{self.x}:{self.y}"

    def overlaps(self, other: "Box") -> bool:
        return abs(self.x - other.x) < self.width and abs(self.y - other.y) < self.height


@dataclass
class Footage:
    """A source, decoded once, at the size and rate of the camera that it stands for."""

    name: str
    path: Path
    fps: float
    seconds: float
    motion: np.ndarray  # how much each pixel changes
    detail: np.ndarray  # how much each differs from its neighbour
    face: Box | None
    is_stamped: bool  # it has a clock or a logo of its own

    @property
    def size(self) -> tuple[int, int]:
        return self.motion.shape[1], self.motion.shape[0]


@dataclass
class Job:
    """One clip in the making."""

    footage: Footage
    donors: list[Footage]
    chance: random.Random
    scratch: Path
    turn: int  # counts the sources, so that each choice that is made by turns gets its share
    seconds: float = SHORT_SECONDS
    start: float = 0
    mask: Image.Image | None = None
    has_clock: bool = False

    def last(self, seconds: float) -> None:
        """Set the clip's length. Every other forgery begins at the first frame."""
        self.seconds = min(seconds, self.footage.seconds)
        self.start = self.turn % 2 * round(self.seconds * 0.4 * self.footage.fps) / self.footage.fps

    def box(self, interest: np.ndarray | None = None, like: Box | None = None) -> Box:
        """Anywhere in the frame; or, of three such places, the one with most of `interest`."""
        width, height = self.footage.size
        across, down = (
            like[2:]
            if like
            else (even(side * self.chance.uniform(0.18, 0.33)) for side in (width, height))
        )
        boxes: list[Box] = []
        while len(boxes) < (1 if interest is None else 3):
            x, y = (
                even(self.chance.uniform(2, room - 2)) for room in (width - across, height - down)
            )
            if not (like and like.overlaps(Box(x, y, across, down))):
                boxes.append(Box(x, y, across, down))
        if interest is None:
            return boxes[0]
        return max(boxes, key=lambda b: interest[b.y : b.y + down, b.x : b.x + across].mean())

    def mark(self, box: Box, shape: Image.Image | None = None) -> None:
        self.mask = Image.new("L", self.footage.size)
        self.mask.paste(shape or Image.new("L", box[2:], 255), box[:2])

    def paste(self, patch: str, box: Box, is_round: bool = False, feather: float = 0) -> str:
        """A graph that lays `patch` over the box. `feather` is a share of its shorter side."""
        blur = feather * min(box[2:])
        shape = Image.new("L", box[2:])
        inside = (2 * blur, 2 * blur, box.width - 1 - 2 * blur, box.height - 1 - 2 * blur)
        pen = ImageDraw.Draw(shape)
        (pen.ellipse if is_round else pen.rectangle)(inside, 255)
        self.mark(box, shape)
        alpha = self.scratch / "alpha.png"
        shape.filter(ImageFilter.GaussianBlur(blur)).save(alpha)
        return (
            f"{patch}[patch];movie={alpha}[alpha];[patch][alpha]alphamerge[cut];"
            f"[0][cut]overlay={box.x}:{box.y}:{self.from_start}"
        )

    def played(self, donor: Footage) -> str:
        """At this clip's rate: `enable` counts the frames of both, and would flicker otherwise."""
        return f"movie={donor.path},fps={self.footage.fps}"

    def donated(self, box: Box) -> str:
        """A moving piece of another source, at its own scale."""
        donor = self.chance.choice([d for d in self.donors if np.less(box[2:], d.size).all()])
        x, y = (even((side - part) / 2) for side, part in zip(donor.size, box[2:], strict=True))
        return f"{self.played(donor)},{box._replace(x=x, y=y).crop}"

    @property
    def from_start(self) -> str:
        return f"enable='gte(n,{round(self.start * self.footage.fps)})'"


def even(length: float) -> int:
    return int(length) // 2 * 2


def plain(job: Job) -> str:
    job.last(LONG_SECONDS)
    return "[0]null"


def clock(job: Job) -> str:
    job.last(SHORT_SECONDS)
    job.has_clock = True
    return "[0]null"


def loop(job: Job) -> str:
    """It starts at the first repeated frame. Some are then given another frame rate."""
    fps = job.footage.fps
    period = round(min(job.chance.choice(LOOP_SECONDS), job.footage.seconds / 2) * fps)
    first = job.turn % 2 * round(fps)
    job.start = (first + period) / fps
    job.seconds, job.has_clock = job.start + SHORT_SECONDS, job.turn % 4 < 2
    retimed = f",fps={fps * 0.8}" if job.turn % 5 == 4 else ""
    lead_in = f"[0]trim=end_frame={first}[lead];"
    looped = f"[0]trim=start_frame={first}:end_frame={first + period},loop=-1:{period}"
    joined = f"{lead_in}{looped}[rest];[lead][rest]concat" if first else looped
    return f"{joined},settb=1/{fps},setpts=N{retimed}"


def frozen_region(job: Job) -> str:
    job.last(LONG_SECONDS)
    job.has_clock = job.turn % 4 < 2
    box, at = job.box(job.footage.motion), round(job.start * job.footage.fps)
    return job.paste(f"[0]trim=start_frame={at}:end_frame={at + 1},{box.crop}", box)


def cloned(job: Job) -> str:
    job.last(SHORT_SECONDS)
    source = job.box(job.footage.detail)
    return job.paste(f"[0]{source.crop}", job.box(like=source))


def hard_patch(job: Job) -> str:
    job.last(SHORT_SECONDS)
    box = job.box()
    return job.paste(job.donated(box), box, is_round=job.turn % 3 == 0)


def feathered_patch(job: Job) -> str:
    job.last(SHORT_SECONDS)
    box = job.box()
    return job.paste(job.donated(box), box, job.turn % 3 > 0, job.chance.uniform(0.03, 0.08))


def feathered_face(job: Job) -> str:
    """Another source's face: moving, or in every third clip a still of it."""
    job.last(SHORT_SECONDS)
    box, donor = job.footage.face, job.chance.choice([d for d in job.donors if d.face])
    assert box and donor.face
    still = "trim=end_frame=1," * (job.turn % 3 == 0)
    patch = f"{job.played(donor)},{still}{donor.face.crop},scale={box.width}:{box.height}"
    return job.paste(patch, box, True, job.chance.uniform(0.03, 0.06))


def removal(job: Job) -> str:
    job.last(SHORT_SECONDS)
    box = job.box(job.footage.detail)
    job.mark(box)
    return f"[0]delogo={box.x}:{box.y}:{box.width}:{box.height}:{job.from_start}"


Recipe = Callable[[Job], str]


def recipes(footage: Footage) -> list[tuple[str, Recipe]]:
    """Each clip's folder, and what makes it."""
    return [
        ("authentic/clock" if footage.is_stamped else "authentic/plain", plain),
        *[("authentic/clock", clock)] * (1 if footage.is_stamped else 2),
        ("tampered/loop", loop),
        ("tampered/frozen-region", frozen_region),
        ("tampered/clone", cloned),
        ("tampered/hard-patch", hard_patch),
        ("tampered/feathered-patch", feathered_patch),
        *[("tampered/feathered-face", feathered_face)] * (3 if footage.face else 0),
        ("tampered/removal", removal),
    ]


def ffmpeg(*arguments: object) -> None:
    quietly = ["ffmpeg", "-nostdin", "-loglevel", "error", "-y", "-filter_complex_threads", "1"]
    subprocess.run([*quietly, "-threads", "1", *map(str, arguments)], check=True)


def decoded(name: str, source: dict[str, Any], clones: Path, scratch: Path) -> Footage:
    original = clones / source["repository"].partition("/")[2] / source["path"]
    with av.open(original) as container:
        own_fps = float(container.streams.video[0].average_rate or USUAL_FPS)
    fps = source.get("fps") or own_fps / max(round(own_fps / USUAL_FPS), 1)
    fps, path = round(fps * 2) / 2, scratch / f"{name}.y4m"
    filters = f"fps={fps},scale={source.get('width', 'iw')}:-2,setsar=1,format=yuv420p"
    seek = ["-ss", source["skip"]] if "skip" in source else []  # "-ss 0" can miss a key frame
    ffmpeg(*seek, "-i", original, "-t", LONG_SECONDS, "-vf", filters, path)
    with av.open(path) as container:
        luma = np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])
    face = None
    if shares := source.get("face"):
        left, top, right, bottom = map(even, np.multiply(shares, luma.shape[:0:-1] * 2))
        face = Box(left, top, right - left, bottom - top)
    motion, detail = luma[::5].std(0), np.abs(np.gradient(luma[0].astype(float), axis=1))
    return Footage(name, path, fps, len(luma) / fps, motion, detail, face, "stamped" in source)


def encoding(footage: Footage, codec: str) -> list[object]:
    chance = random.Random(footage.name)
    bits = chance.choice(BITS_A_PIXEL) * (H265_SAVING if codec == "h265" else 1)
    rate = round(bits * footage.motion.size * footage.fps)
    between_keys = round(chance.choice(KEY_FRAME_SECONDS) * footage.fps)
    limits = f"-b:v {rate} -maxrate {rate * 3 // 2} -bufsize {rate * 2} -g {between_keys}"
    return [*ENCODERS[codec].split(), *limits.split(), "-pix_fmt", "yuv420p"]


def make(job: Job, recipe: Recipe, codec: str, clip: Path) -> None:
    graph = recipe(job)
    if job.has_clock:
        graph += "," + stamps(job.chance, *job.footage.size, job.scratch / "logo.png")
    clip.parent.mkdir(parents=True, exist_ok=True)
    last_encoding = encoding(job.footage, codec)
    ffmpeg("-i", job.footage.path, "-lavfi", graph, "-t", job.seconds, *last_encoding, clip)
    if clip.parent.parent.name == "tampered":
        clip.with_suffix(".json").write_text(json.dumps({"start": round(job.start, 3)}))
    if job.mask:
        masks = clip.parents[2] / "masks" / clip.parent.name
        masks.mkdir(parents=True, exist_ok=True)
        job.mask.save(masks / f"{clip.stem}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="the folder of clones")
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--part",
        choices=("yardstick", "tuning"),
        default="yardstick",
        help="tuning is other footage, on which the checks' limits are chosen",
    )
    args = parser.parse_args()
    listing = json.loads(SOURCES.read_bytes())
    for repository in {source["repository"] for source in listing[args.part].values()}:
        clone(repository, listing["commits"][repository], args.clones)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        named = listing[args.part].items()
        sources = [decoded(name, source, args.clones, scratch) for name, source in named]
        for number, footage in enumerate(sources):
            donors = [other for other in sources if other is not footage]
            codec = "h265" if number % 3 == 1 else "h264"
            for place, (kind, recipe) in enumerate(recipes(footage)):
                name = f"{footage.name}-{place}-{codec}"
                job = Job(footage, donors, random.Random(name), scratch, number + place)
                make(job, recipe, codec, args.output / kind / f"{name}.mp4")
            print(footage.name, flush=True)


if __name__ == "__main__":
    main()
