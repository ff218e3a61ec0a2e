"""Archives to test with."""

import json
import os
from pathlib import Path

import cv2

from support.pictures import as_pil, photo, write_video

VARYING = ("timings", "captured", "age", "wall_time")


def records(path="r.jsonl"):
    lines = map(json.loads, Path(path).read_text().splitlines())
    return [{key: value for key, value in r.items() if key not in VARYING} for r in lines]


def mixed_folder():
    """Three pictures, three pages, a video of three frames, an error and a file to pass over."""
    os.mkdir("in")
    for number in (0, 1, 4):
        cv2.imwrite(f"in/{number}.png", photo(48, 64, number))
    pages = [as_pil(photo(48, 64, number)) for number in range(3)]
    pages[0].save("in/2.tif", save_all=True, append_images=pages[1:])
    Path("in/3.jpg").write_text("no picture")
    Path("in/3.txt").write_text("notes")
    write_video("in/5.mp4", [photo(48, 64)] * 3)
    return "in"


def summary(outcome):
    return outcome.out.splitlines()[-1].removeprefix("in all: ")
