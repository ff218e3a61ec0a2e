"""A frame: pixels, their format and where they came from. It travels from source to verdict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from srmgap.errors import InputError
from srmgap.frames import formats
from srmgap.frames.arrays import Pixels
from srmgap.frames.formats import DEFAULT_COLOUR, Planes


@dataclass(frozen=True)
class Origin:
    """Where a frame came from, and what its decoder knew of it."""

    source: str | None = None  # without any password
    sha256: str | None = None  # of the file
    page: int | None = None  # from 1, in a PDF or a file of several pages
    picture: int | None = None  # from 1, on a PDF page that holds several
    track: int | None = None  # from 1, in a video of several tracks
    frame: int | None = None  # from 0, in a video or stream
    time: float | None = None  # seconds since its first frame
    captured: float | None = None  # Unix time at which it reached this process
    dropped: int = 0  # frames of a live source passed over so far
    is_live: bool = False
    editor: str | None = None  # the software that the file's metadata names
    is_jpeg: bool = False  # whether these pixels are just what a JPEG decodes to
    pixel_aspect: float = 1.0  # a pixel's width over its height, as a player shows it
    flaw: str | None = None  # why these pixels cannot be judged, such as DAMAGED
    decode_ms: float = 0.0
    attachment: str | None = None  # the name of the file, attached to a PDF, that holds it
    doubt: str | None = None  # why finding nothing here would not clear what a viewer shows
    is_key: bool | None = None  # a key frame of its video; None where that is not known
    # A picture's file, for the checks that read more than pixels.
    content: bytes | Path | None = field(default=None, repr=False, compare=False)


DAMAGED, NO_PICTURE = "damaged", "no picture"
UNKNOWN_ORIGIN = Origin()


@dataclass(eq=False)
class Frame:
    """One picture, or one frame of video."""

    planes: Planes
    format: str = "bgr"
    colour: str = DEFAULT_COLOUR  # of a YUV format
    origin: Origin = UNKNOWN_ORIGIN
    is_picture: bool = False  # a picture gets every check; a frame is judged for latency
    is_borrowed: bool = False  # its owner may refill it, so nothing may keep it
    staged: "Frame | None" = field(default=None, repr=False)  # a copy, already on the GPU

    @classmethod
    def of_picture(cls, bgr: Pixels, origin: Origin = UNKNOWN_ORIGIN) -> "Frame":
        return cls((bgr,), origin=origin, is_picture=True)

    @classmethod
    def of_arrays(
        cls,
        arrays: Sequence[Any],
        format: str | None = None,
        width: int | None = None,
        colour: str = DEFAULT_COLOUR,
    ) -> "Frame":
        """Views of a caller's buffer or planes, which are checked and not copied."""
        if colour not in formats.COLOURS:
            raise InputError(f"unknown colour {colour!r}: choose from {', '.join(formats.COLOURS)}")
        planes, format = formats.split(arrays, format, width)
        colour = colour if format in formats.YUV_FORMATS else DEFAULT_COLOUR
        return cls(planes, format, colour, is_borrowed=True)

    @property
    def height(self) -> int:
        return int(self.planes[0].shape[0])

    @property
    def width(self) -> int:
        return int(self.planes[0].shape[1])

    def bgr(self) -> Pixels:
        """H x W x 3, on the host."""
        return formats.to_bgr(self.planes, self.format, self.colour)

    def converted(self, wanted: Collection[str], colours: Collection[str] = ()) -> "Frame":
        """This frame in one of the `wanted` formats, among which is always BGR."""
        if (opaque := self.opaque()) is not self:
            return opaque.converted(wanted)
        if self.format not in formats.YUV_FORMATS or self.colour in colours:
            if self.format in wanted:
                return self
            if self.format in formats.PLANAR and "nv12" in wanted:
                planes = formats.to_nv12(self.planes, self.format)
                return replace(self, planes=planes, format="nv12")
        return self.as_bgr()

    def opaque(self) -> "Frame":
        """As it shows on white, if its format has transparency."""
        planes, format = formats.without_alpha(self.planes, self.format)
        return self if format == self.format else replace(self, planes=planes, format=format)

    def as_bgr(self) -> "Frame":
        pixels = self.bgr()
        return self._showing(pixels, "bgr", self.is_borrowed and pixels is self.planes[0])

    def as_gray(self) -> "Frame":
        """What a one-channel network reads. A YUV frame's Y plane stays where it is."""
        return self._showing(formats.to_gray(self.planes, self.format), "gray", self.is_borrowed)

    def to_keep(self) -> "Frame | None":
        """What a result may hold on to: nothing borrowed, and no GPU memory."""
        if self.is_borrowed:
            return None
        return replace(self, staged=None) if self.staged else self

    def owned(self) -> "Frame":
        """A frame on the host that outlives the caller's buffer."""
        if not self.is_borrowed:
            return self
        planes = tuple(np.array(plane, order="C") for plane in self.planes)
        return replace(self, planes=planes, is_borrowed=False, staged=None)

    def crop(self, rows: slice, columns: slice) -> "Frame":
        """A view, for slices that state both ends and start on even pixels."""
        planes = formats.crop(self.planes, self.format, rows, columns)
        return Frame(planes, self.format, self.colour, is_borrowed=self.is_borrowed)

    def _showing(self, pixels: Any, format: str, is_borrowed: bool) -> "Frame":
        return Frame((pixels,), format, DEFAULT_COLOUR, self.origin, self.is_picture, is_borrowed)
