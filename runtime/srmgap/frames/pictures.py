"""The one picture loader: a file, its bytes or a PIL image, as the BGR pixels a viewer shows."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from srmgap.errors import InputError, SrmgapError, require
from srmgap.frames import jpeg, kinds
from srmgap.frames.arrays import Pixels
from srmgap.frames.formats import check_size, on_white
from srmgap.limits import MAX_PAGES, MAX_PIXELS, MAX_TOTAL_PIXELS, MIN_SIDE

_STRIP_PIXELS = 1 << 20
_TAG = ExifTags.Base
_REDUCED_COPY, _TRANSPARENCY_MASK = 1, 4  # bits of TIFF's NewSubfileType
_SENSOR_DATA = (32803, 34892)  # TIFF's photometric codes for a colour mosaic and for linear raw
_CREATOR_TOOL = re.compile(rb'CreatorTool(?:="|>)([^"<]+)')


class Page(NamedTuple):
    """One picture of a file."""

    pixels: Pixels | None  # None: a page with no picture that is large enough to judge
    number: int | None = None  # from 1; None in a picture file that has only one
    picture: int | None = None  # from 1, on a PDF page that holds several
    editor: str | None = None
    is_jpeg: bool = False
    attachment: str | None = None  # these four are as in Origin
    flaw: str | None = None
    doubt: str | None = None
    content: Path | bytes | None = None


def read_pages(source: Path | bytes) -> Iterator[Page]:
    with explained(), _open(source) as (image, content):
        indices = _page_indices(image)
        for number, index in enumerate(indices, 1):
            image.seek(index)
            if len(indices) > 1 and min(image.size) < MIN_SIDE:
                yield Page(None, number)
                continue
            page = _page(image, content)
            if len(indices) == 1:
                image.close()  # frees the decoder's copy while the caller works
            yield page._replace(number=number if len(indices) > 1 else None)


def read_picture(path: Path) -> Pixels:
    """The first page of a picture file. Errors name the file."""
    try:
        pixels = next(read_pages(path)).pixels
        if pixels is None:
            raise InputError("its first page is too small")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return pixels


def picture_size(source: Path | bytes) -> tuple[int, int]:
    """Height and width as stored, from the header alone."""
    with explained(), _open(source) as (image, _):
        return image.height, image.width


def from_pil(image: Image.Image) -> Page:
    """The caller's image is left as it is."""
    with explained():
        return _page(image, None)


def check_totals(pages: int, pixels: int) -> None:
    """Refuse, before any decoding, a file that would take hours to judge."""
    if pages > MAX_PAGES:
        raise InputError(f"it has more than {MAX_PAGES} pages or pictures, which is the limit")
    if pixels > MAX_TOTAL_PIXELS:
        raise InputError(f"its pages add up to over the limit of {MAX_TOTAL_PIXELS // 10**6} MP")


@contextmanager
def explained() -> Iterator[None]:
    """Turn whatever a decoder raises into an InputError that names the cause."""
    try:
        yield
    except (SrmgapError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"the picture is over the limit of {MAX_PIXELS // 10**6} MP") from error
    except UnidentifiedImageError as error:
        raise InputError("the picture is damaged, or is in a variant that is not read") from error
    except Exception as error:  # Pillow's readers raise a dozen types on damaged files
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({error})"
        raise InputError(f"cannot read the picture: {cause}") from error


@contextmanager
def _open(source: Path | bytes) -> Iterator[tuple[Image.Image, BinaryIO]]:
    file: BinaryIO = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    with file:
        kind = kinds.kind_of(file.read(kinds.HEAD_BYTES))
        file.seek(0)
        if kind in (kinds.PDF, kinds.VIDEO):
            raise InputError(f"this is a {kind}, not a picture")
        if kind == "HEIF":  # opened directly, since registering it would change the host's Pillow
            image = require("pillow_heif", "Reading HEIC", "heic").HeifImageFile(file)
        else:
            image = Image.open(_without_long_text(file) if kind == "PNG" else file, formats=[kind])
        with image:
            if kind == "TIFF" and _is_camera_raw(image.tag_v2):
                raise kinds.camera_raw_error()
            yield image, file


def _without_long_text(png: BinaryIO) -> BinaryIO:
    """Pillow refuses a PNG whose text or colour profile inflates to over a megabyte."""
    kept = [png.read(8)]
    while len(header := png.read(8)) == 8 and header[4:] != b"IEND":
        size, name = struct.unpack(">I4s", header)
        if name in (b"zTXt", b"iTXt", b"iCCP") and size > 1000:  # it inflates 1,032 times at most
            png.seek(size + 4, io.SEEK_CUR)
        else:
            kept += [header, png.read(min(size + 4, 8 * MAX_PIXELS))]
    return io.BytesIO(b"".join([*kept, header, png.read(4)]))


def _is_camera_raw(tags: Any) -> bool:
    """Such a TIFF opens on its preview, and keeps the sensor's data in a subdirectory."""
    is_preview = tags.get(_TAG.NewSubfileType, 0) & _REDUCED_COPY and _TAG.SubIFDs in tags
    is_sensor_data = tags.get(_TAG.PhotometricInterpretation) in _SENSOR_DATA
    return bool(_TAG.DNGVersion in tags or is_preview or is_sensor_data)


def _page_indices(image: Any) -> list[int]:
    if image.format == "MPO":  # its further frames are thumbnails and depth maps
        return [0]
    if image.format != "TIFF":
        count = getattr(image, "n_frames", 1)
        check_totals(count, count * image.width * image.height if count > 1 else 0)
        return list(range(count))
    indices, pixels = [], 0
    with suppress(EOFError):
        for index in range(10 * MAX_PAGES):  # a page may come with several reduced copies
            image.seek(index)
            if not image.tag_v2.get(_TAG.NewSubfileType, 0) & (_REDUCED_COPY | _TRANSPARENCY_MASK):
                indices.append(index)
                pixels += image.width * image.height
                check_totals(len(indices), pixels)
        check_totals(10 * MAX_PAGES, pixels)
    return indices or [0]


def _page(image: Image.Image, file: BinaryIO | None) -> Page:
    check_size(image.height, image.width)
    # A caller's image may have been drawn on since it was decoded.
    pixels, is_jpeg = None, file is not None and image.format in ("JPEG", "MPO")
    if file and is_jpeg:
        file.seek(0)
        pixels = jpeg.decode(file.read(), has_inks=image.mode == "CMYK")
    if pixels is None:
        is_deep = any(";16" in str(tile[3]) for tile in getattr(image, "tile", None) or ())
        pixels = _shown_pixels(image)
        if is_deep or image.mode.startswith("I"):
            _check_bit_depth(pixels)
    orientation, editor = _metadata(image)
    return Page(_upright(pixels, orientation), editor=editor, is_jpeg=is_jpeg)


def _metadata(image: Image.Image) -> tuple[Any, str | None]:
    """The orientation and the software that wrote it. Odd metadata never costs sound pixels."""
    tags: Any = {}
    with suppress(Exception):
        exif = image.getexif()
        tags = {tag: exif.get(tag) for tag in (_TAG.Orientation, _TAG.Software)}
    xmp = image.info.get("xmp")
    tool = _CREATOR_TOOL.search(xmp) if isinstance(xmp, bytes) else None
    names = tool and tool[1].decode(errors="replace"), tags.get(_TAG.Software)
    editor = next((n for n in (*names, image.info.get("Software")) if isinstance(n, str)), "")
    return tags.get(_TAG.Orientation), editor.strip("\0 ")[:200] or None


def _upright(pixels: Pixels, orientation: Any) -> Pixels:
    if orientation not in range(2, 9):
        return pixels
    import cv2

    turned = cv2.transpose(pixels) if orientation > 4 else pixels
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return np.asarray(turned if flip is None else cv2.flip(turned, flip), np.uint8)


def _check_bit_depth(high_bytes: Pixels) -> None:
    """Cameras store 10 or 12 bits in 16 unscaled, which cannot be told from a dark picture."""
    if 0 < (brightest := int(high_bytes.max())) < 16:
        raise InputError(
            f"its bit depth is 16, but it uses only the lowest {8 + brightest.bit_length()} bits, "
            "so a viewer shows it black; scale it to the full range, or save it with 8 bits"
        )


def _shown_pixels(image: Image.Image) -> Pixels:
    """Convert a strip at a time, so that a large picture is held twice and no more."""
    image.load()
    width, height = image.size
    pixels = np.empty((height, width, 3), np.uint8)
    rows = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(top + rows, height))) if rows < height else image
        packed = _as_rgb(strip).tobytes("raw", "BGR")
        pixels[top : top + rows] = np.frombuffer(packed, np.uint8).reshape(-1, width, 3)
    return pixels


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _deep_gray_as_bytes(image)
    if image.has_transparency_data:
        return Image.fromarray(on_white(np.asarray(image.convert("RGBA"))))
    return image if image.mode == "RGB" else image.convert("RGB")


def _deep_gray_as_bytes(image: Image.Image) -> Image.Image:
    """Pillow would clip these modes at 255."""
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise InputError(f"gray values lie outside 0 to {white}; save it with 8 or 16 bits")
    gray = (np.rint(values * 255) if image.mode == "F" else values >> 8).astype(np.uint8)
    if "transparency" in image.info:
        gray[values == image.info["transparency"]] = 255
    return Image.fromarray(gray)
