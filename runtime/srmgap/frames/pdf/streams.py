"""One stored picture's pixels, with the damage that PDFium would paint over."""

import zlib
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from srmgap.errors import InputError
from srmgap.frames import jpeg, pictures
from srmgap.frames.arrays import Pixels
from srmgap.frames.formats import check_size, on_white
from srmgap.frames.pdf.structure import Encoding, Structure, alone
from srmgap.limits import MIN_SIDE

# Valid fax codes for black runs, and too few bytes to pass for a further JBIG2 segment.
_TAIL = bytes.fromhex("26a1b3359a6cd66b")
_END_OF_FAX = "000000000001" * 2
_BILEVEL = ("CCITTFaxDecode", "CCF", "JBIG2Decode")


class Decoded(NamedTuple):
    pixels: Pixels
    is_clear_in_places: bool = False
    jpeg: bytes | None = None  # the file, if these pixels are just what it decodes to


class DamagedError(Exception):
    """The picture's data is cut off or corrupt."""


def decode(handle: Any, page: Any, structure: Structure) -> Decoded:
    image = pdfium.PdfObject(handle, page=page)
    encoding = structure.encoding(image.get_px_size(), image.get_data())
    try:
        decoded = _unmasked(image, encoding)
        if encoding and encoding.is_masked:
            shown = _drawn(alone(encoding.stream))
            if shown[..., 3].min() < 255:
                return Decoded(on_white(shown), is_clear_in_places=True)
    except (pdfium.PdfiumError, zlib.error) as error:
        raise DamagedError from error
    return decoded


def _unmasked(image: Any, encoding: Encoding | None) -> Decoded:
    coding = (image.get_filters(skip_simple=True) or [None])[-1]
    if coding in ("DCTDecode", "DCT"):
        content = bytes(image.get_data(decode_simple=True))
        pixels = _jpeg_pixels(content, has_inks=bool(encoding and encoding.components == 4))
        if pixels is not None and (not encoding or encoding.is_plain):
            return Decoded(pixels, jpeg=content)
    elif coding == "JPXDecode":
        if jpeg.END not in bytes(image.get_data(decode_simple=True))[-1024:]:
            raise DamagedError  # JPEG 2000 ends with the same marker as JPEG
    elif coding in _BILEVEL:
        if encoding and _runs_out(bytes(image.get_data(decode_simple=True)), encoding):
            raise DamagedError
    elif (pixels := _samples(image, encoding)) is not None:
        return Decoded(pixels)
    return Decoded(_bgr(image.get_bitmap().to_numpy()))


def _jpeg_pixels(content: bytes, has_inks: bool) -> Pixels | None:
    content = content[max(content.find(jpeg.START), 0) :]
    try:
        size = pictures.picture_size(content)
    except InputError as error:
        raise DamagedError from error
    if min(size) >= MIN_SIDE:
        check_size(*size)  # the PDF may state another size
    try:
        return jpeg.decode(content, has_inks)
    except InputError as error:
        raise DamagedError from error


def _samples(image: Any, encoding: Encoding | None) -> Pixels | None:
    """Checks that every row is there. None means that its colours need PDFium."""
    width, height = image.get_px_size()
    if encoding:
        bits = encoding.components * encoding.bits
    else:  # PDFium reports its own depth, which is the stored one only in these two cases
        bits = {1: 1, 24: 24}.get(image.get_metadata().bits_per_pixel, 1)
    needed = height * -(-width * bits // 8)
    is_just_deflated = encoding and encoding.is_plain and "/DecodeParms" not in encoding.stream
    if not (is_just_deflated and image.get_filters() == ["FlateDecode"]):
        if raw.FPDFImageObj_GetImageDataDecoded(image, None, 0) < needed:
            raise DamagedError
        return None
    samples = zlib.decompressobj().decompress(image.get_data(), needed)  # once, not twice
    if len(samples) < needed:
        raise DamagedError
    return _bgr(np.frombuffer(samples, np.uint8).reshape(height, width, -1), is_rgb=True)


def _runs_out(data: bytes, encoding: Encoding) -> bool:
    """A fax or JBIG2 decoder goes on in silence. But whole data ignores what follows it."""
    last_bits = f"{int.from_bytes(data[-16:], 'big'):0128b}".rstrip("0")
    if last_bits.endswith(_END_OF_FAX):
        return False
    return not np.array_equal(*(_bitmap_of(alone(encoding.stream, t)) for t in (b"", _TAIL)))


def _bitmap_of(one_picture: bytes) -> Any:
    with pdfium.PdfDocument(one_picture) as document:
        return np.array(next(document[0].get_objects()).get_bitmap().to_numpy())


def _drawn(one_picture: bytes) -> Any:
    with pdfium.PdfDocument(one_picture) as document:
        return document[0].render(fill_color=(0, 0, 0, 0)).to_numpy()


def _bgr(samples: Any, is_rgb: bool = False) -> Pixels:
    """A copy, from one, three or four channels."""
    import cv2

    channels = samples.shape[2] if samples.ndim == 3 else 1
    if channels == 3 and not is_rgb:
        return np.array(samples, order="C")
    conversion = {1: cv2.COLOR_GRAY2BGR, 3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_BGRA2BGR}[channels]
    return np.asarray(cv2.cvtColor(samples, conversion), np.uint8)
