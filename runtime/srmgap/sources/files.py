"""Files, folders and globs: every picture and frame, in order. One's error never ends the rest."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from srmgap.errors import InputError, MissingExtraError
from srmgap.frames import kinds
from srmgap.frames.frame import Frame
from srmgap.sources.connections import Chunks
from srmgap.sources.discovery import Entry, Found
from srmgap.sources.events import Event, Failure, PassedOver
from srmgap.sources.pictures import MJPEG, identify_file, read_pages

FILE_ERRORS = (InputError, MissingExtraError, OSError, MemoryError)


def read_found(found: Iterable[Entry], every: int) -> Iterator[Event]:
    for item in found:
        if isinstance(item, Found):
            yield from read_file(item.path, item.source, every, item.must_be_media)
        else:
            yield item


def read_file(path: Path, name: str, every: int, must_be_media: bool = True) -> Iterator[Event]:
    try:
        yield from _frames(path, name, every)
    except kinds.NotMediaError as error:
        yield Failure.of(name, error) if must_be_media else PassedOver(name, str(error))
    except FILE_ERRORS as error:
        yield Failure.of(name, error)


def _frames(path: Path, name: str, every: int) -> Iterator[Frame]:
    kind = identify_file(path)
    if kind not in (kinds.VIDEO, MJPEG):
        return read_pages(path, kind, name)
    from srmgap.sources.video import read_video

    with path.open("rb") as file:
        if kinds.is_playlist(file.read(kinds.HEAD_BYTES)):
            return _playlist_frames(path, name, every)
    return read_video(path, name, every, is_mjpeg=kind == MJPEG)


def _playlist_frames(path: Path, name: str, every: int) -> Iterator[Frame]:
    from srmgap.sources import hls
    from srmgap.sources.video import read_video

    with Chunks(hls.read_file(path)).raising() as segments:
        yield from read_video(segments, name, every, is_mjpeg=False)
