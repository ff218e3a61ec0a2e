"""What a PDF holds besides its pages' own drawing, read with pikepdf.

PDFium lists only what a page draws directly. So annotations are merged into their pages here, and
each pattern, soft mask or glyph that may hold a picture is given a page of its own.
"""

import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from srmgap.frames.formats import check_size
from srmgap.limits import MAX_ATTACHMENT_BYTES

_LEAST_INLINE_BYTES = 4096  # a drawing this long may hold an inline picture; a letter is shorter
_INVISIBLE = 1  # an annotation's flag, which viewers obey only for types that they do not know
_PLAIN_SPACES = ("/DeviceGray", "/DeviceRGB", "/CalGray", "/CalRGB", "/ICCBased")
_MANIFEST_MARKS = ("/C2PA_Manifest", "/application/c2pa")
_COMPONENTS = {"/DeviceRGB": 3, "/CalRGB": 3, "/Lab": 3, "/DeviceCMYK": 4}
_AS_STORED: dict[str, Any] = {
    "compress_streams": False,
    "stream_decode_level": pikepdf.StreamDecodeLevel.none,
    "fix_metadata_version": False,
}


class Encoding(NamedTuple):
    """How one picture is stored."""

    stream: Any
    components: int
    bits: int
    is_plain: bool  # its samples are gray or RGB bytes, shown as they are
    is_masked: bool


class Attachment(NamedTuple):
    name: str
    stream: Any
    is_manifest: bool  # of C2PA

    def content(self) -> bytes | None:
        """None if it cannot be unpacked within the limit."""
        filters = [str(name) for name in _listed(self.stream.get("/Filter"))]
        try:
            if filters == ["/FlateDecode"]:
                inflater = zlib.decompressobj()
                content = inflater.decompress(self.stream.read_raw_bytes(), MAX_ATTACHMENT_BYTES)
                return None if inflater.unconsumed_tail else content
            is_packed_twice = sum("ASCII" not in name for name in filters) > 1
            return None if is_packed_twice else bytes(self.stream.read_bytes())
        except (zlib.error, pikepdf.PikepdfError):
            return None


class Structure:
    """One open PDF, which it changes in memory.

    Attributes:
        drawable: The file for PDFium to open.
        sheets: For each page of the original, the added pages that hold its patterns.
    """

    def __init__(self, pdf: Any, source: Path | bytes) -> None:
        self._encodings: dict[tuple[int, int, int], Encoding] = {}
        self._seen: dict[tuple[int, int], Any] = {}
        self.attachments = list(_attachments(pdf))
        has_annotations = _merge_annotations(pdf)
        hidden = [self._hidden_in(page.obj, None) for page in pdf.pages]
        added: dict[tuple[int, int], int] = {}
        for drawings in hidden:
            for key in sorted(drawings.keys() - added.keys()):
                added[key] = len(pdf.pages)
                page = pdf.add_blank_page()
                page.Contents, page.Resources = drawings[key]
        self.sheets = [[added[key] for key in drawings] for drawings in hidden]
        self.added_pages = len(added)
        self.drawable = source
        if has_annotations or added:
            for page in pdf.pages:
                page.Annots = Array()  # those that are left draw nothing
            self.drawable = _saved(pdf)

    def encoding(self, size: tuple[int, int], stored: Any) -> Encoding | None:
        """Of the picture with these stored bytes. An inline picture has none."""
        return self._encodings.get((*size, zlib.crc32(stored)))

    def _hidden_in(self, drawing: Any, inherited: Any) -> dict[tuple[int, int], tuple[Any, Any]]:
        """The patterns and the like that a page or drawing uses, each with its resources."""
        if drawing.objgen not in self._seen:
            found = self._seen[drawing.objgen] = {}  # a drawing may refer to itself
            if offered := self._offered_by(drawing.get("/Resources", inherited)):
                # Many files share one list of resources among all their pages.
                steps = pikepdf.parse_content_stream(drawing, "Do scn SCN gs Tf")
                used = {str(w) for step in steps for w in step.operands if isinstance(w, Name)}
                for name, hidden in offered:
                    found.update(hidden if name in used else {})
        return dict(self._seen[drawing.objgen])

    def _offered_by(self, resources: Any) -> list[tuple[str, Any]]:
        if not isinstance(resources, Dictionary):
            return []
        offered: list[tuple[str, Any]] = []
        if (
            resources.is_indirect
            and self._seen.setdefault(resources.objgen, offered) is not offered
        ):
            return list(self._seen[resources.objgen])
        for name, item in _entries(resources, "/XObject"):
            if isinstance(item, Stream) and item.get("/Subtype") == Name.Image:
                self._note_encoding(item)
            elif isinstance(item, Stream) and (hidden := self._hidden_in(item, resources)):
                offered.append((name, hidden))
        for name, drawing, holder in _indirect_drawings(resources):
            own = holder.get("/Resources", resources)
            if _entries(own, "/XObject") or len(drawing.read_raw_bytes()) > _LEAST_INLINE_BYTES:
                itself = {drawing.objgen: (drawing, own)}
                offered.append((name, itself | self._hidden_in(drawing, own)))
        return offered

    def _note_encoding(self, image: Any) -> None:
        if self._seen.setdefault(image.objgen, image) is not image:
            return
        space = _listed(image.get("/ColorSpace")) or [""]
        family = str(space[0])
        components = _COMPONENTS.get(family, 1)
        if family in ("/ICCBased", "/DeviceN"):
            components = int(space[1].get("/N", 3)) if family == "/ICCBased" else len(space[1])
        bits = int(image.get("/BitsPerComponent", 1))
        is_remapped = _listed(image.get("/Decode")) not in ([], [0, 1] * components)
        is_plain = (
            family in _PLAIN_SPACES and components in (1, 3) and bits == 8 and not is_remapped
        )
        is_masked = any(
            image.get(key, False) is not False for key in ("/SMask", "/Mask", "/ImageMask")
        ) or bool(image.get("/SMaskInData"))
        key = (*_size(image), zlib.crc32(image.get_raw_stream_buffer()))
        if is_masked or key not in self._encodings:
            self._encodings[key] = Encoding(image, components, bits, is_plain, is_masked)


def alone(image: Any, tail: bytes = b"") -> bytes:
    """A PDF of this picture at one pixel a point, or at its mask's pixels if those are more."""
    masks = [mask for key in ("/SMask", "/Mask") if isinstance(mask := image.get(key), Stream)]
    width, height = max(map(_size, [image, *masks]), key=lambda size: size[0] * size[1])
    check_size(height, width)
    with pikepdf.new() as pdf:
        copy = pdf.copy_foreign(image)
        if tail:
            coding: dict[str, Any] = {
                "filter": copy.Filter,
                "decode_parms": copy.get("/DecodeParms"),
            }
            copy.write(copy.read_raw_bytes() + tail, type_check=False, **coding)
        page = pdf.add_blank_page()
        page.MediaBox = Array([0, 0, width, height])
        page.Resources = Dictionary(XObject=Dictionary(Picture=copy))
        page.Contents = pdf.make_stream(b"%d 0 0 %d 0 0 cm /Picture Do" % (width, height))
        return _saved(pdf)


def _indirect_drawings(resources: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each pattern, soft mask and drawn glyph: its name, and what holds its resources."""
    for name, pattern in _entries(resources, "/Pattern"):
        if isinstance(pattern, Stream):
            yield name, pattern, pattern
    for name, state in _entries(resources, "/ExtGState"):
        for key, group in _entries(state, "/SMask"):
            if key == "/G" and isinstance(group, Stream):
                yield name, group, group
    for name, font in _entries(resources, "/Font"):
        for _, glyph in _entries(font, "/CharProcs"):
            if isinstance(glyph, Stream):
                yield name, glyph, font


def _annotations(pdf: Any) -> Iterator[Any]:
    for page in pdf.pages:
        yield from (note for note in _listed(page.get("/Annots")) if isinstance(note, Dictionary))


def _attachments(pdf: Any) -> Iterator[Attachment]:
    files = [file.obj for file in pdf.attachments.values()]
    files += [note.get("/FS") for note in _annotations(pdf)]
    seen = set()
    for file in files:
        for _, stream in _entries(file, "/EF"):
            if isinstance(stream, Stream) and stream.objgen not in seen:
                seen.add(stream.objgen)
                name = str(file.get("/UF", file.get("/F", "unnamed")))[:200]
                marks = str(file.get("/AFRelationship")), str(stream.get("/Subtype"))
                yield Attachment(name, stream, any(mark in _MANIFEST_MARKS for mark in marks))


def _merge_annotations(pdf: Any) -> bool:
    """Whether there were any. One that a viewer must draw for itself becomes a filled box."""
    form = dict(_entries(pdf.Root, "/AcroForm"))
    are_fields_redrawn = form.get("/NeedAppearances") is True
    box = pdf.make_stream(b"0 0 1 1 re f", Subtype=Name.Form, BBox=[0, 0, 1, 1])
    found = False
    for note in _annotations(pdf):
        kind, is_drawn = note.get("/Subtype"), "/N" in dict(_entries(note, "/AP"))
        if kind == Name.Widget:
            value = note.get("/V", dict(_entries(note, "/Parent")).get("/V"))
            is_filled = isinstance(value, pikepdf.String) and bool(str(value))
            is_filled = is_filled or bool(_listed(dict(_entries(note, "/MK")).get("/BG")))
            needs_box = is_filled and (are_fields_redrawn or not is_drawn)
        else:
            needs_box = not is_drawn and kind not in (Name.Link, Name.Popup)
        if needs_box and not is_drawn:
            note.AP = Dictionary(N=box)
        elif needs_box and isinstance(drawing := note.AP.N, Stream):
            left, bottom, right, top = map(float, drawing.BBox)
            filled = b"%f %f %f %f re f " % (left, bottom, right - left, top - bottom)
            drawing.write(filled + drawing.read_bytes())
        if needs_box or is_drawn:
            found, note.F = True, int(note.get("/F", 0)) & ~_INVISIBLE
    if found:
        if are_fields_redrawn:
            pdf.Root.AcroForm.NeedAppearances = False
        pdf.flatten_annotations("all")
    return found


def _saved(pdf: Any) -> bytes:
    pdf.save(file := io.BytesIO(), **_AS_STORED)
    return file.getvalue()


def _size(image: Any) -> tuple[int, int]:
    return int(image.get("/Width", 0)), int(image.get("/Height", 0))


def _entries(holder: Any, key: str) -> list[tuple[str, Any]]:
    """Of the dictionary under `key`. Real files have anything at all in its place."""
    found = holder.get(key) if isinstance(holder, (Dictionary, Stream)) else None
    return list(found.items()) if isinstance(found, Dictionary) else []


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Array) else [] if value is None else [value]
