"""Have GIMP forge held-out JPEG photos, for `srmgap evaluate`. Never train on the result.

No pixel here comes from srmgap's own synthesis. Each photo gives a forgery with its mask, and a
genuine twin that was only opened and saved in the same way. Needs GIMP 2.10 and ImageMagick.
"""

import argparse
import json
import random
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

# ImageMagick's options and the suffix. A messenger's or a forum's reduction is among them.
SAVES = [
    ("", "png"),
    ("", "png"),
    ("-quality 100 -sampling-factor 1x1", "jpg"),
    ("-quality 95 -sampling-factor 1x1", "jpg"),
    ("-quality 92", "jpg"),
    ("-quality 90 -sampling-factor 1x1", "jpg"),
    ("-quality 85 -sampling-factor 2x2", "jpg"),
    ("-quality 75 -sampling-factor 2x2", "jpg"),
    ("-chop 13x27 -quality 95", "jpg"),
    ("-resize 80% -quality 90", "jpg"),
]


class Scene(NamedTuple):
    path: Path
    width: int
    height: int
    donors: list[Path]  # photos with outlines
    chance: random.Random

    @property
    def reach(self) -> int:
        """About half the side of an edit."""
        return round(min(self.width, self.height) * 0.1)

    def spot(self) -> tuple[int, int]:
        x, y = (round(side * self.chance.uniform(0.2, 0.8)) for side in (self.width, self.height))
        return x, y

    def scribble(self) -> str:
        x, y = self.spot()
        steps = (self.chance.randint(-self.reach, self.reach) for _ in range(10))
        return vector(start + step for start, step in zip((x, y) * 5, steps, strict=True))


def vector(values: Iterable[float]) -> str:
    """A Script-Fu array, after its length."""
    listed = list(values)
    return f"{len(listed)} #({' '.join(map(str, listed))})"


def quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def pasted(scene: Scene, width: int) -> str:
    x, y = scene.spot()
    return f"""(let* ((new (car (gimp-edit-paste layer FALSE)))
        (high (/ (* {width} (car (gimp-drawable-height new))) (car (gimp-drawable-width new)))))
      (gimp-floating-sel-to-layer new)
      (gimp-layer-scale new {width} (round high) TRUE)
      (gimp-layer-set-offsets new {x - width // 2} (round (- {y} (/ high 2)))))"""


def paste_object(scene: Scene) -> str:
    donor = scene.chance.choice([path for path in scene.donors if path != scene.path])
    outline = scene.chance.choice(json.loads(donor.with_suffix(".outlines.json").read_bytes()))
    return f"""(let ((donor (car (gimp-file-load 1 {quoted(donor)} ""))))
      (gimp-image-select-polygon donor CHANNEL-OP-REPLACE {vector(outline)})
      (gimp-selection-shrink donor 1)
      (gimp-selection-feather donor {scene.chance.choice((0, 1.5, 3, 5))})
      (gimp-edit-copy (car (gimp-image-get-active-layer donor)))
      (gimp-image-delete donor))
    {pasted(scene, round(scene.reach * scene.chance.uniform(1.5, 3)))}"""


def copy_part(scene: Scene) -> str:
    (x, y), side = scene.spot(), 2 * scene.reach
    return f"""(gimp-image-select-ellipse image CHANNEL-OP-REPLACE
      {x - side // 2} {y - side // 2} {side} {side})
    (gimp-selection-feather image 5) (gimp-edit-copy layer) (gimp-selection-none image)
    {pasted(scene, round(side * scene.chance.choice((1, 1, 0.85, 1.15))))}"""


def brush(scene: Scene, size: float) -> str:
    hardness = scene.chance.choice(("050", "075", "100"))
    return f"""(gimp-context-set-brush "2. Hardness {hardness}")
    (gimp-context-set-brush-size {scene.reach * size})"""


def clone_stamp(scene: Scene) -> str:
    source = "{} {}".format(*scene.spot())
    return f"{brush(scene, 0.9)} (gimp-clone layer layer CLONE-IMAGE {source} {scene.scribble()})"


def heal(scene: Scene) -> str:
    source = "{} {}".format(*scene.spot())
    return f"{brush(scene, 0.9)} (gimp-heal layer layer {source} {scene.scribble()})"


def paint_over(scene: Scene) -> str:
    stroke = scene.scribble()
    x, y = stroke.partition("(")[2].split()[:2]
    return f"""{brush(scene, 0.6)}
    (gimp-context-set-foreground (car (gimp-image-pick-color image layer {x} {y} FALSE TRUE 5)))
    (gimp-paintbrush-default layer {stroke})"""


def retype(scene: Scene) -> str:
    """Fill a box on a line of print with the paper's colour, and type a sum in it."""
    gray = np.asarray(Image.open(scene.path).convert("L"))
    size = max(14, scene.width // 24)
    corners = [scene.spot() for _ in range(30)]
    x, y = max(corners, key=lambda at: gray[at[1] :, at[0] :][:size, : 3 * size].std())
    paper = int(np.percentile(gray[y : y + size, x : x + 3 * size], 75))
    return f"""(gimp-image-select-rectangle image CHANNEL-OP-REPLACE {x} {y} {3 * size} {size + 6})
    (gimp-context-set-foreground '({paper} {paper} {paper}))
    (gimp-drawable-edit-fill layer FILL-FOREGROUND) (gimp-selection-none image)
    (gimp-context-set-foreground '(50 50 50))
    (gimp-text-fontname image -1 {x} {y} "{scene.chance.uniform(10, 99):.2f}" 0 TRUE {size} PIXELS
      "Monospace")"""


Edit = Callable[[Scene], str]
PHOTO_EDITS: list[Edit] = [*[paste_object] * 3, copy_part, clone_stamp, heal, paint_over]


def session(photo: Path, steps: str, output: Path) -> str:
    return f"""(let* ((image (car (gimp-file-load 1 {quoted(photo)} "")))
           (layer (car (gimp-image-get-active-layer image))))
      (if (= GRAY (car (gimp-image-base-type image))) (gimp-image-convert-rgb image))
      {steps}
      (file-png-save 1 image (car (gimp-image-flatten image)) {quoted(output)} "" 0 1 0 0 0 0 0)
      (gimp-image-delete image))\n"""


def save(source: Path, options: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["convert", source, "-strip", *options.split(), target], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="yardstick/, from gather_photos.py")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    subprocess.run(["convert", "rose:", "null:"], check=True)  # before GIMP's minutes are spent
    photos = sorted(args.photos.absolute().rglob("*.jpg"))
    donors = [path for path in photos if path.with_suffix(".outlines.json").exists()]
    with tempfile.TemporaryDirectory() as folder:
        work, kinds, script = Path(folder), [], ""
        for number, photo in enumerate(photos):
            is_receipt = photo.parent.name == "receipts"
            edit = retype if is_receipt else PHOTO_EDITS[number % len(PHOTO_EDITS)]
            kinds.append(edit.__name__.replace("_", "-"))
            steps = edit(Scene(photo, *Image.open(photo).size, donors, random.Random(number)))
            script += session(photo, "", work / f"{number}-before.png")
            script += session(photo, steps, work / f"{number}-after.png")
        (work / "edits.scm").write_text(script)
        batch = ["-b", f"(load {quoted(work / 'edits.scm')})", "-b", "(gimp-quit 0)"]
        subprocess.run(["gimp", "--no-interface", *batch], check=True)
        for number, kind in enumerate(kinds):
            options, suffix = SAVES[number % len(SAVES)]
            before, after, mask = (work / f"{number}-{n}.png" for n in ("before", "after", "mask"))
            change = cv2.absdiff(*(np.asarray(Image.open(path)) for path in (before, after)))
            changed = (change.max(2) > 0).astype(np.uint8) * 255
            if change.max() < 8:  # white on white: there is nothing to find
                continue
            cv2.imwrite(str(mask), cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((7, 7))))
            save(before, options, args.output / "authentic" / f"{number}.{suffix}")
            save(after, options, args.output / "tampered" / kind / f"{number}.{suffix}")
            save(mask, options, args.output / "masks" / kind / f"{number}.png")


if __name__ == "__main__":
    main()
