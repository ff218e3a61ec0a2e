"""A PDF as pages to judge: its pictures, then its attachments. No picture is resampled."""

import io
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pikepdf
import pypdfium2 as pdfium

from srmgap.errors import InputError, MissingExtraError
from srmgap.frames import jpeg, kinds, pictures
from srmgap.frames.formats import check_size
from srmgap.frames.frame import DAMAGED
from srmgap.frames.pdf import layout, streams
from srmgap.frames.pdf.layers import Layers
from srmgap.frames.pdf.layout import Picture
from srmgap.frames.pdf.streams import Decoded
from srmgap.frames.pdf.structure import Attachment, Structure
from srmgap.frames.pictures import Page
from srmgap.limits import MIN_SIDE

IN_A_PATTERN, NOT_READ = "in a pattern", "not read"
_DEEPEST_ATTACHMENT = 3
_STRIP_ASPECT = 4  # no photo is this much wider than it is high
_JOINT_STEP = 3  # at a joint between two photos, rows differ this many times more than beside it
_pdfium_lock = threading.RLock()  # PDFium may be called from one thread at a time


def read_pages(source: Path | bytes) -> Iterator[Page]:
    """Holds PDFium's lock while it works, but not while its caller does."""
    steps, count, pixels = _pages(source, 0), 0, 0
    try:
        while True:
            with _pdfium_lock, _explained():
                if (page := next(steps, None)) is None:
                    return
            if page.attachment:  # whose size is known only once it is unpacked
                count += 1
                pixels += 0 if page.pixels is None else page.pixels[..., 0].size
                pictures.check_totals(count, pixels)
            yield page
    finally:
        with _pdfium_lock:
            steps.close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except pikepdf.PasswordError as error:
        raise InputError("cannot read the PDF: it needs a password") from error
    except (pdfium.PdfiumError, pikepdf.PikepdfError) as error:
        raise InputError("cannot read the PDF: it is damaged or cut off") from error
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        # What pikepdf raises where a file has one kind of object in place of another.
        raise InputError(f"cannot read the PDF: it is malformed ({error})") from error


def _pages(source: Path | bytes, depth: int) -> Generator[Page, None, None]:
    with ExitStack() as stack:
        pdf = pikepdf.open(io.BytesIO(source) if isinstance(source, bytes) else source)
        pictures.check_totals(len(stack.enter_context(pdf).pages), 0)
        structure = Structure(pdf, source)
        document = stack.enter_context(closing(pdfium.PdfDocument(structure.drawable)))
        metadata = document.get_metadata_dict(skip_empty=True)
        editor = metadata.get("Creator") or metadata.get("Producer")
        # A manifest speaks for every picture in the file.
        signed = source if any(file.is_manifest for file in structure.attachments) else None
        for number, (sheets, count) in enumerate(_survey(document, structure), 1):
            found = (
                page._replace(doubt=page.doubt if index == number - 1 else IN_A_PATTERN)
                for index in sheets
                for page in _sheet_pictures(document, index, structure)
            )
            for place, page in enumerate(found if count else [Page(None)], 1):
                is_one_of_several = count > 1 or page.picture
                yield page._replace(
                    number=number, picture=place if is_one_of_several else None,
                    editor=editor, content=signed or page.content,
                )  # fmt: skip
        for file in structure.attachments:
            yield from _attached(file, depth)


def _survey(document: Any, structure: Structure) -> list[tuple[list[int], int]]:
    """For each page, the sheets that hold its pictures, and how many those are."""
    survey, total, pixels = [], 0, 0
    pictures.check_totals(count := len(document) - structure.added_pages, 0)
    for index in range(count):
        sheets, before = [], total
        for sheet in [index, *(structure.sheets[index] if structure.added_pages else ())]:
            with closing(document[sheet]) as page:
                found = layout.pictures_among(layout.drawn_on(page, pictures_only=True))
            for picture in (found := [picture for picture in found if picture.is_large_enough]):
                check_size(picture.height, picture.width)
                pixels += picture.width * picture.height
            total += len(found)
            sheets += [sheet] * bool(found)
            pictures.check_totals(total, pixels)
        survey.append((sheets, total - before))
    return survey


def _sheet_pictures(document: Any, index: int, structure: Structure) -> Iterator[Page]:
    with closing(document[index]) as page:
        drawn = layout.drawn_on(page)
        found = layout.pictures_among(drawn)
        layers = Layers(page, drawn, found)

        def decoded(picture: Picture) -> list[tuple[Picture, Decoded]]:
            if not picture.pieces:
                return [
                    (picture, streams.decode(drawn[picture.members[0]].handle, page, structure))
                ]
            return _assembled(picture, [part for one in picture.pieces for part in decoded(one)])

        for whole in (picture for picture in found if picture.is_large_enough):
            try:
                parts = decoded(whole)
            except streams.DamagedError:
                yield Page(None, flaw=DAMAGED)
                continue
            for picture, part in parts:
                if min(part.pixels.shape[:2]) < MIN_SIDE:  # its header said otherwise
                    yield Page(None, flaw=DAMAGED)
                    continue
                yield Page(
                    part.pixels, picture=1 if parts[1:] else None, is_jpeg=bool(part.jpeg),
                    doubt=layers.doubt(picture, whole, part.is_clear_in_places), content=part.jpeg,
                )  # fmt: skip


def _assembled(
    whole: Picture, parts: list[tuple[Picture, Decoded]]
) -> list[tuple[Picture, Decoded]]:
    """One picture, unless its pieces are photos set edge to edge, whose joint is no splice."""
    arrays = [part.pixels for _, part in parts]
    if len(parts) > len(whole.pieces) and all(piece.is_large_enough for piece, _ in parts):
        return parts
    if len(parts) > len(whole.pieces) or len({a.shape[1 - whole.axis] for a in arrays}) > 1:
        raise streams.DamagedError
    if all(_could_be_a_photo(piece) for piece in whole.pieces):
        rows = [array.swapaxes(0, whole.axis) for array in arrays]
        if 2 * sum(_is_abrupt(*pair) for pair in pairwise(rows)) >= len(parts):
            return parts
    is_clear_in_places = any(part.is_clear_in_places for _, part in parts)
    return [(whole, Decoded(np.concatenate(arrays, whole.axis), is_clear_in_places))]


def _could_be_a_photo(piece: Picture) -> bool:
    short, long = sorted((piece.width, piece.height))
    return piece.is_large_enough and long < _STRIP_ASPECT * short


def _is_abrupt(above: Any, below: Any) -> bool:
    rows = np.concatenate([above[-2:], below[:2]]).astype(np.int16)
    before, joint, after = np.abs(np.diff(rows, axis=0)).mean(axis=(1, 2))
    return bool(joint > _JOINT_STEP * max(before, after, 1))


def _attached(file: Attachment, depth: int) -> Iterator[Page]:
    content = file.content()
    try:
        if content is None or depth == _DEEPEST_ATTACHMENT:
            raise InputError("it is too large, or lies too deep")
        kind = kinds.kind_of(content[: kinds.HEAD_BYTES])
        if kind == "JPEG" and jpeg.is_sequence(content):
            raise InputError("it is a video")
        if kind == kinds.PDF:
            pages = _pages(content, depth + 1)
        else:
            pages = (page._replace(content=content) for page in pictures.read_pages(content))
        with _explained(), closing(pages):
            for page in pages:
                yield page._replace(attachment="/".join(filter(None, (file.name, page.attachment))))
    except (InputError, MissingExtraError) as error:
        head = (content or b"")[: kinds.HEAD_BYTES]
        is_data = file.is_manifest or b"\0" not in head  # or text, such as an invoice's XML
        if not (is_data and isinstance(error, kinds.NotMediaError)):
            yield Page(None, attachment=file.name, flaw=NOT_READ)
