"""What a live source's connection is."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO, Any, NamedTuple

from srmgap.errors import InputError
from srmgap.frames.frame import Frame

STALL_SECONDS = 5.0  # without a frame, after which a source is reconnected
OPEN_SECONDS = 30.0  # that a new connection may take over its first frame


class Grabbed(NamedTuple):
    frame: Callable[[], Frame]  # called only if the frame is judged, so a dropped one costs nothing
    is_damaged: bool = False
    pause: float = 0.0  # seconds that a sound stream may pause after it, as HLS does


class Download(NamedTuple):
    """The URL named a picture or a finite clip. The file is deleted when it is closed."""

    file: IO[bytes]


class HopelessError(InputError):
    """Trying again would not help: the address, the password or the certificate is wrong."""


class RefusedError(HopelessError):
    """The login was refused. A camera locks its account after a few such tries."""


class Chunks:
    """Pieces of a stream, as a file for FFmpeg. It sees their error as the end of the file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._held = chunks, BytesIO()
        self.error: Exception | None = None

    def read(self, size: int) -> bytes:
        try:
            while not (content := self._held.read(size)):
                self._held = BytesIO(next(self._chunks))
        except StopIteration:
            pass
        except Exception as error:
            self.error = error
        return content

    @contextmanager
    def raising(self) -> Iterator[Any]:
        """Raises that error on leaving, in place of whatever FFmpeg made of it."""
        try:
            yield self
        except Exception:
            if not self.error:
                raise
        if self.error:
            raise self.error


# True says that a download is making progress. False lets an idle connection be closed.
Connection = Generator[Grabbed | Download | bool, None, None]
Connect = Callable[[], Connection]
