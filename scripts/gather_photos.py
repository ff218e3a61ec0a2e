"""Lay out the shipped model's photos: train/, calibrate/ and yardstick/, with none in two.

tune/ is train/ again, with its receipts also as office scanners would have saved them.
film/ is tune/ with some footage; footage/ holds other clips, to calibrate on.

The sources are the GitHub repositories of photo_sources.json, at the commits named there. One
that is not yet in the folder of clones is fetched. See docs/model-card.md.
"""

import argparse
import hashlib
import io
import json
import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pypdfium2
from PIL import Image, ImageDraw, ImageFilter

HERE = Path(__file__).parent
LEAST_SIDE, MOST_BYTES = 300, 4 * 2**20
COMMERCIAL_COCO_LICENCES = (4, 5, 7, 8)
OPEN_IMAGES_NAME = re.compile(r"[0-9a-f]{16}")
# Of each hundred photos, how many go to train/, calibrate/ and yardstick/. The rest are unused.
SHARES = {
    "coco": (66, 16, 18),
    "open-images": (56, 30, 14),
    "rooms": (85, 11, 4),
    "dreambooth": (100, 0, 0),
    "cid22": (85, 15, 0),
    "clic": (100, 0, 0),
    "clothes": (5, 1, 0),
    "groceries": (4, 0, 0),
    "receipts": (60, 15, 6),
    "cameras": (0, 100, 0),
    "lossless": (0, 100, 0),
}
Outline = list[float]  # x, y, x, y and so on


class Photo(NamedTuple):
    name: str
    content: bytes
    outlines: tuple[Outline, ...] = ()


def clone(repository: str, commit: str, clones: Path) -> None:
    folder = clones / repository.partition("/")[2]
    git = ["git", "-C", str(folder)]
    if not folder.exists():
        folder.mkdir(parents=True)
        fetch = f"fetch --depth 1 https://github.com/{repository} {commit}"
        for step in ("init", fetch, "checkout FETCH_HEAD"):
            subprocess.run([*git, *step.split(), "--quiet"], check=True)
    if subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip() != commit:
        raise SystemExit(f"{folder} is not at {commit}")


def files(paths: Iterable[Path]) -> Iterator[Photo]:
    return (Photo(path.name, path.read_bytes()) for path in sorted(paths))


def coco(clones: Path) -> Iterator[Photo]:
    """The photos whose licence allows commercial use, with their objects' outlines."""
    splits = [
        (clones / name, split) for name in ("COCO-MINI", "COCO_Tiny") for split in ("train", "val")
    ]
    for root, split in [(clones / "coco_yolo/coco", "val"), *splits]:
        listing = json.loads((root / f"annotations/instances_{split}2017.json").read_bytes())
        outlines = defaultdict(list)
        for thing in listing["annotations"]:
            if not thing["iscrowd"] and thing["area"] > 1500:
                outlines[thing["image_id"]].append(max(thing["segmentation"], key=len))
        paths = {path.name: path for path in root.rglob("*.jpg")}
        for image in listing["images"]:
            if image["license"] in COMMERCIAL_COCO_LICENCES:
                path = paths[image["file_name"]]
                yield Photo(path.name, path.read_bytes(), tuple(outlines[image["id"]]))


def receipts(root: Path) -> Iterator[Photo]:
    """The scanner's own JPEG, from the first page of each PDF that has one."""
    for path in sorted(root.rglob("*.pdf")):
        with pypdfium2.PdfDocument(path) as document:
            for picture in document[0].get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
                if picture.get_filters() == ["DCTDecode"]:
                    name = re.sub(r"\W+", "-", path.relative_to(root).with_suffix("").as_posix())
                    yield Photo(f"{name}.jpg", bytes(picture.get_data()))
                    break


def cameras(paths: Iterable[Path]) -> Iterator[Photo]:
    """Those that name the camera that took them."""
    for photo in files(paths):
        if (image := opened(photo)) and image.getexif().get(0x010F):
            yield photo


def collections(clones: Path) -> dict[str, Iterable[Photo]]:
    def matching(*patterns: str) -> list[Path]:
        return [path for pattern in patterns for path in clones.glob(pattern)]

    rooms = matching("DoorDetect-Dataset/images/*.jpg")
    cid22 = matching("codec-corpus/CID22/**/*.png")  # its drawings have names, not numbers
    return {
        "coco": coco(clones),
        "open-images": files(
            matching(
                "Pemrograman-Mobile-5-UAS/open-images-v7/**/*.jpg",
                "openimages-personcar-localize_and_classify/data/images_val/*.jpg",
                "Preference-Data-Generation/data/open-images-v7/**/*.jpg",
            )
        ),
        "rooms": files(path for path in rooms if OPEN_IMAGES_NAME.fullmatch(path.stem)),
        "dreambooth": (
            Photo(f"{path.parent.name}-{path.name}", path.read_bytes())
            for path in sorted(matching("dreambooth/dataset/*/*.jpg"))
        ),
        "cid22": files(path for path in cid22 if re.match(r"\d|pexels", path.name)),
        "clic": files(matching("codec-corpus/clic2025/*/*.png")),
        "clothes": files(matching("clothing-dataset/images/*.jpg")),
        "groceries": files(matching("GroceryStoreDataset/dataset/train/**/*.jpg")),
        "receipts": receipts(clones / "my-receipts"),
        "cameras": cameras(
            matching("metadata-extractor-images/jpg/*.jpg", "exif-samples/jpg/*/*.jpg")
        ),
        "lossless": files(matching("codec-corpus/kodak/*.png", "gb82-image-set/png/*.png")),
    }


def opened(photo: Photo) -> Image.Image | None:
    """None unless it is whole, and neither tiny nor huge."""
    try:
        image = Image.open(io.BytesIO(photo.content))
        image.load()
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    return image if min(image.size) >= LEAST_SIDE and len(photo.content) < MOST_BYTES else None


def part_of(name: str, shares: tuple[int, int, int]) -> str | None:
    """By the name's hash, so that leaving one photo out moves no other."""
    draw = int(hashlib.sha256(name.encode()).hexdigest(), 16) % 100
    for part, share in zip(("train", "calibrate", "yardstick"), shares, strict=True):
        if (draw := draw - share) < 0:
            return part
    return None


def as_scanned(receipt: Path) -> Image.Image:
    """Part of a receipt, with punched holes, in a scanner's text mode or sharpened for reading."""
    chance = random.Random(receipt.name)
    page = Image.open(receipt).convert("L")
    page = page.crop((0, page.height // 6, min(page.width, 800), page.height // 6 + 700))
    page = page.crop(page.getbbox())
    pen = ImageDraw.Draw(page)
    for _ in range(4):
        centre = chance.uniform(0, page.width), chance.uniform(0, page.height)
        behind, rim = chance.choice((10, 235, 255, 255)), chance.randint(170, 240)
        pen.circle(centre, chance.uniform(15, 35), behind, min(rim, behind))
    page = page.filter(ImageFilter.GaussianBlur(0.6))
    if chance.random() < 0.6:
        level = chance.randint(150, 210)
        return page.point([255 * (value > level) for value in range(256)])
    page = page.resize([round(side * chance.uniform(0.55, 0.6)) for side in page.size])
    return page.filter(ImageFilter.UnsharpMask(chance.uniform(1, 2.5), chance.randint(150, 400), 0))


def lay_out_tuning(output: Path) -> None:
    scans = output / "tune" / "scans"
    scans.mkdir(parents=True)
    for collection in (output / "train").iterdir():
        (scans.parent / collection.name).symlink_to(Path("..", "train", collection.name))
    for receipt in (output / "train" / "receipts").iterdir():
        as_scanned(receipt).save(scans / receipt.name, quality=90)


def lay_out_footage(clones: Path, output: Path) -> None:
    """Each subject was filmed at home, so the two parts share no room."""
    film = output / "film" / "footage"
    film.mkdir(parents=True)
    (output / "footage").mkdir()
    for collection in (output / "tune").iterdir():
        (film.parent / collection.name).symlink_to(Path("..", "tune", collection.name))
    for clip in clones.glob("GMDCSA24-*/Subject ?/*/*.mp4"):
        subject, kind, number = clip.parts[-3:]
        if clip.stat().st_size < MOST_BYTES:
            folder = film if subject in ("Subject 1", "Subject 2") else output / "footage"
            (folder / f"{subject[-1]}-{kind}-{number}").write_bytes(clip.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="the folder of clones")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    for repository, commit in json.loads((HERE / "photo_sources.json").read_bytes()).items():
        clone(repository, commit, args.clones)
    seen: set[str | bytes] = set((HERE / "photos_left_out.txt").read_text().splitlines())
    counts: Counter[str] = Counter()
    for collection, photos in collections(args.clones).items():
        for photo in photos:
            stem, part = Path(photo.name).stem, part_of(photo.name, SHARES[collection])
            marks: set[str | bytes] = {stem, hashlib.sha256(photo.content).digest()}
            if part and not marks & seen and opened(photo):
                seen |= marks
                folder = args.output / part / collection
                folder.mkdir(parents=True, exist_ok=True)
                (folder / photo.name).write_bytes(photo.content)
                if photo.outlines:
                    (folder / f"{stem}.outlines.json").write_text(json.dumps(photo.outlines))
                counts[f"{part}/{collection}"] += 1
    lay_out_tuning(args.output)
    lay_out_footage(args.clones, args.output)
    for name, count in sorted(counts.items()):
        print(f"{name}: {count}")


if __name__ == "__main__":
    main()
