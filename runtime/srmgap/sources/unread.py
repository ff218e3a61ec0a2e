"""Picture files that are left for whoever judges them to decode, so that decoding is shared too."""

from contextlib import suppress
from typing import NamedTuple

from PIL import Image

from srmgap.sources.discovery import Entry, Found
from srmgap.system.forking import fork_guard

_OF_ONE_PAGE = ("JPEG", "PNG", "WEBP", "BMP")  # nearly always


class Unread(NamedTuple):
    found: Found
    pixels: int  # as its header says


def unread(entry: Entry) -> Unread | None:
    """None for anything else, and for any file whose header makes trouble: the reader says why."""
    if isinstance(entry, Found):
        with suppress(Exception), fork_guard:
            if entry.path.is_file():
                with Image.open(entry.path, formats=_OF_ONE_PAGE) as image:
                    return Unread(entry, image.width * image.height)
    return None
