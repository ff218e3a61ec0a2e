"""Finding the files in a folder or behind a glob, as they are needed."""

import glob
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from srmgap.errors import InputError
from srmgap.sources.events import Failure, PassedOver
from srmgap.system.text import without_passwords

OVERLAY_LIST = ".srmgap-overlays"  # in a folder: what `--save` wrote there, as JSON lines
_SORTED_AT_ONCE = 50_000  # a larger folder is sorted in parts, to start at once in flat memory
# Content decides what a file is. A name only decides whether an unreadable one is an error.
_MEDIA_SUFFIXES = frozenset(
    ".jpg .jpeg .jfif .mpo .png .tif .tiff .bmp .webp .gif .heic .heif .ppm .pgm .avif .jxl .jp2 "
    ".dng .pdf .mp4 .m4v .mov .mkv .webm .avi .mts .m2ts .ts .mpg .mpeg .vob .wmv .asf .flv .3gp "
    ".h264 .264 .h265 .265 .hevc .mjpeg .mjpg .mxf .dav .rm".split()
)


class Found(NamedTuple):
    path: Path
    must_be_media: bool  # it was named by the user, or has the suffix of a picture or video

    @property
    def source(self) -> str:
        return str(self.path)


Entry = Found | PassedOver | Failure


def find(source: str) -> Iterator[Entry]:
    """A name that exists wins over its reading as a glob, so brackets in names are safe."""
    if os.path.isdir(source):
        yield from _walk(Path(source), {_identity(up) for up in Path(source).resolve().parents})
    elif os.path.lexists(source):
        yield Found(Path(source), True)
    elif matches := _matches(source):
        walked: set[tuple[int, int]] = set()
        for path in matches:
            if os.path.isdir(path) and _identity(path) not in walked:
                yield from _walk(path, walked)
            elif not os.path.isdir(path) and _identity(path.parent) not in walked:
                yield _entry(path, _overlays_in(path.parent))
    else:
        is_glob = re.search(r"[*?\[]", source)
        problem = "no pictures or videos found" if is_glob else "no such file or folder"
        yield Failure.of(without_passwords(source), InputError(problem))


def _matches(pattern: str) -> list[Path]:
    """`**` is expanded here, since glob would follow a loop of links dozens of times."""
    before, stars, after = pattern.partition(f"**{os.sep}")
    if stars and not os.path.basename(before):
        seen: set[tuple[int, int]] = set()
        roots = _matches(before) if before else [Path()]
        folders = (glob.escape(str(folder)) for root in roots for folder in _folders(root, seen))
        return sorted({path for f in folders for path in _matches(os.path.join(f, after))})
    return sorted(map(Path, glob.glob(pattern) or glob.glob(pattern.replace("[", "[[]"))))


def _folders(root: Path, seen: set[tuple[int, int]]) -> Iterator[Path]:
    for parent, children, _ in os.walk(root, followlinks=True):
        is_new = _identity(Path(parent)) not in seen
        children[:] = sorted(name for name in children if is_new and not name.startswith("."))
        if is_new:
            seen.add(_identity(Path(parent)))
            yield Path(parent)


def _walk(folder: Path, seen: set[tuple[int, int]]) -> Iterator[Entry]:
    try:
        if _identity(folder) in seen:
            yield PassedOver(str(folder), "a link leads to this folder twice")
            return
        seen.add(_identity(folder))
        overlays = _overlays_in(folder)
        with os.scandir(folder) as entries:
            while part := sorted(entry.name for entry in islice(entries, _SORTED_AT_ONCE)):
                segments = _segments_among(folder, part)
                for name in part:
                    if name in segments:
                        yield PassedOver(str(folder / name), f"judged as part of {segments[name]}")
                    elif not name.startswith(".") and os.path.isdir(folder / name):
                        yield from _walk(folder / name, seen)
                    elif name != OVERLAY_LIST:
                        yield _entry(folder / name, overlays)
    except OSError as error:
        yield Failure.of(str(folder), error)


def _entry(path: Path, overlays: frozenset[str]) -> Found | PassedOver:
    if path.name.startswith("."):
        return PassedOver(str(path), "hidden")
    if path.name in overlays:
        return PassedOver(str(path), "an overlay that srmgap saved")
    return Found(path, path.suffix.lower() in _MEDIA_SUFFIXES)


def _segments_among(folder: Path, names: list[str]) -> dict[str, str]:
    """The files that an HLS playlist beside them lists, each with that playlist's name."""
    playlists = [n for n in names if n.endswith(".m3u8") and n[0] != "." and (folder / n).is_file()]
    if not playlists:
        return {}
    from srmgap.sources import hls

    listed = {name: playlist for playlist in playlists for name in hls.names_in(folder / playlist)}
    # A playlist that lists itself, or its own lister, must still be judged, and fail.
    return {name: by for name, by in listed.items() if name not in playlists or by not in listed}


def _overlays_in(folder: Path) -> frozenset[str]:
    listing = folder / OVERLAY_LIST
    names = set()
    for line in listing.read_bytes().splitlines() if os.path.isfile(listing) else ():
        with suppress(ValueError):  # a full disk may have cut the line
            names.add(str(json.loads(line)))
    return frozenset(name for name in names if ".overlay" in name)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
