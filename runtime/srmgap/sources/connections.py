"""What a live source's connection is."""

from collections.abc import Callable, Generator
from typing import IO, NamedTuple

from srmgap.errors import InputError
from srmgap.frames.frame import Frame

STALL_SECONDS = 5.0  # without a frame, after which a source is reconnected
OPEN_SECONDS = 30.0  # that a new connection may take over its first frame


class Grabbed(NamedTuple):
    frame: Callable[[], Frame]  # called only if the frame is judged, so a dropped one costs nothing
    is_damaged: bool = False


class Download(NamedTuple):
    """The URL named a picture or a finite clip. The file is deleted when it is closed."""

    file: IO[bytes]


class HopelessError(InputError):
    """Trying again would not help: the address, the password or the certificate is wrong."""


# True says that a download is making progress. False lets an idle connection be closed.
Connection = Generator[Grabbed | Download | bool, None, None]
Connect = Callable[[], Connection]
