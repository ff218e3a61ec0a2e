"""The pictures inside a PDF, each at its own pixels. Rendering a page would resample them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.errors import InputError, require
from srmgap.frames import jpeg, pictures
from srmgap.frames.arrays import Pixels
from srmgap.frames.formats import check_size
from srmgap.frames.pictures import Page
from srmgap.limits import MIN_SIDE

_pdfium_lock = threading.RLock()  # PDFium may be called from one thread at a time


def read_pages(source: Path | bytes) -> Iterator[Page]:
    pdfium = require("pypdfium2", "Reading PDF", "pdf")
    with _reading(pdfium):
        document = pdfium.PdfDocument(source)
    try:
        with _reading(pdfium):
            counts = _picture_counts(pdfium, document)
            metadata = document.get_metadata_dict(skip_empty=True)
        editor = metadata.get("Creator") or metadata.get("Producer")
        for index, count in enumerate(counts):
            if not count:
                yield Page(None, index + 1, editor=editor)
            for place in range(count):
                with _reading(pdfium), _page_pictures(pdfium, document, index) as found:
                    pixels = _pixels(found[place])
                yield Page(pixels, index + 1, place + 1 if count > 1 else None, editor)
    finally:
        with _pdfium_lock:
            document.close()


@contextmanager
def _reading(pdfium: Any) -> Iterator[None]:
    with _pdfium_lock:
        try:
            yield
        except pdfium.PdfiumError as error:
            raise InputError(f"cannot read the PDF: {error}") from error


@contextmanager
def _page_pictures(pdfium: Any, document: Any, index: int) -> Iterator[list[Any]]:
    """Those that are large enough to judge."""
    page = document[index]
    try:
        found = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE], max_depth=64)
        yield [picture for picture in found if min(picture.get_px_size()) >= MIN_SIDE]
    finally:
        page.close()


def _picture_counts(pdfium: Any, document: Any) -> list[int]:
    pictures.check_totals(len(document), 0)
    counts, pixels = [], 0
    for index in range(len(document)):
        with _page_pictures(pdfium, document, index) as found:
            for width, height in (picture.get_px_size() for picture in found):
                check_size(height, width)
                pixels += width * height
            counts.append(len(found))
        pictures.check_totals(sum(counts), pixels)
    return counts


def _pixels(picture: Any) -> Pixels | None:
    if picture.get_filters()[-1:] == ["DCTDecode"]:  # PDFium would pass over a JPEG's damage
        with pictures.explained():
            content = bytes(picture.get_data(decode_simple=True))
            check_size(*pictures.picture_size(content))  # the PDF may state another size
            if (pixels := jpeg.decode(content, has_inks=False)) is not None:
                return np.asarray(pixels)
    return pictures.from_pil(picture.get_bitmap().to_pil()).pixels
