"""Still pictures and PDFs as frames."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from srmgap.errors import InputError, require
from srmgap.frames import jpeg, kinds, pictures
from srmgap.frames.frame import NO_PICTURE, Frame, Origin
from srmgap.sources.events import Failure
from srmgap.system.forking import fork_guard
from srmgap.system.text import without_passwords

MJPEG = "MJPEG"  # JPEGs of one size, end to end: a video that begins as a picture does
_LARGEST_MJPEG_FRAME = _MOST_BYTES_HELD = 32 << 20


def decode(image: Any) -> Iterator[Frame]:
    """Each page of a path, of a file's bytes or of a PIL image."""
    if isinstance(image, Image.Image):
        with fork_guard:
            page = pictures.from_pil(image)
        yield _frame(page, None, None, 0)
    elif isinstance(image, (bytes, bytearray, memoryview)):
        yield from read_pages(bytes(image), identify(BytesIO(image)), None)
    elif isinstance(image, (str, os.PathLike)):
        if "://" in str(image):
            raise InputError("predict takes a file; use stream for a URL")
        try:
            yield from read_pages(Path(image), identify_file(Path(image)), str(Path(image)))
        except (InputError, OSError) as error:
            raise Failure.of(without_passwords(str(image)), error).error from None
    else:
        raise InputError(
            f"expected a path, bytes, PIL image or uint8 array, got {type(image).__name__}"
        )


def identify_file(path: Path) -> str:
    if not stat.S_ISREG(path.stat().st_mode):  # opening a FIFO would wait for ever
        raise kinds.NotMediaError("not a regular file")
    with path.open("rb") as file:
        return identify(file)


def identify(file: BinaryIO) -> str:
    """A picture format's name, PDF, VIDEO or MJPEG. No more is read than it takes to tell."""
    content = file.read(kinds.HEAD_BYTES)
    kind = kinds.kind_of(content)
    if kind != "JPEG":
        return kind
    while len(content) < _LARGEST_MJPEG_FRAME and (more := file.read(max(len(content), 1 << 18))):
        content += more
        if jpeg.END + jpeg.START in content and jpeg.length(content) + 4096 < len(content):
            break
    return MJPEG if jpeg.is_sequence(content) else kind


def read_pages(file: Path | bytes, kind: str, name: str | None) -> Iterator[Frame]:
    if kind in (kinds.VIDEO, MJPEG):
        raise InputError("this is a video: predict takes a picture, and stream takes a video")
    if isinstance(file, Path) and file.stat().st_size <= _MOST_BYTES_HELD:
        file = file.read_bytes()  # so the hash is of what was judged, even if the file changes
    pages, digest = _pages(file, kind), None
    while True:
        started = time.perf_counter()
        with fork_guard:
            if (page := next(pages, None)) is None:
                return
        # After the header is accepted, so that a refusal is quick.
        digest = digest or file_hash(file)
        yield _frame(page, name, digest, (time.perf_counter() - started) * 1e3)


def _pages(file: Path | bytes, kind: str) -> Iterator[pictures.Page]:
    if kind == kinds.PDF:
        yield from require("srmgap.frames.pdf.document", "Reading PDF", "pdf").read_pages(file)
    else:
        yield from (page._replace(content=file) for page in pictures.read_pages(file))


def file_hash(file: Path | bytes) -> str:
    digest = hashlib.sha256()
    with file.open("rb") if isinstance(file, Path) else BytesIO(file) as content:
        while chunk := content.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _frame(page: pictures.Page, name: str | None, digest: str | None, took: float) -> Frame:
    flaw = page.flaw or (NO_PICTURE if page.pixels is None else None)
    origin = Origin(
        name, digest, page.number, page.picture,
        attachment=page.attachment, doubt=page.doubt, content=page.content,
        editor=page.editor, is_jpeg=page.is_jpeg, flaw=flaw, decode_ms=took,
    )  # fmt: skip
    pixels = np.empty((0, 0, 3), np.uint8) if page.pixels is None else page.pixels
    return Frame.of_picture(pixels, origin)
