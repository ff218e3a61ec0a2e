"""The check that every backend passes when it loads."""

import numpy as np

from srmgap.backends.base import Backend
from srmgap.backends.encodings import BGR, GRAY, Encoding, encoded, encodings, plain_frame
from srmgap.errors import BackendError
from srmgap.frames.arrays import Floats
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import Frame
from srmgap.model.file import Model
from srmgap.model.probe import probe_frames


def prove(backend: Backend, model: Model) -> None:
    frames = probe_frames(1) if backend.reads_luma else probe_frames()
    for pixels, expected in zip(frames, model.metadata.probe, strict=True):
        _compare(backend, plain_frame(pixels), np.array(expected, np.float32), "the model's probe")
    # The plain encoding is now proved, so it vouches for each conversion.
    for encoding in _conversions(backend):
        frame, meant = encoded(frames[0], encoding)
        _compare(backend, frame, backend.run([plain_frame(meant)]).ravel(), f"a {encoding} frame")


def _conversions(backend: Backend) -> list[Encoding]:
    """Every format, and every colour in one of them: a layout and its arithmetic are separate."""
    return [
        encoding
        for encoding in encodings(backend.formats, backend.colours)
        if encoding != (GRAY if backend.reads_luma else BGR)
        and (encoding.format == "nv12" or encoding.colour in (DEFAULT_COLOUR, backend.colours[0]))
    ]


def _compare(backend: Backend, frame: Frame, expected: Floats, subject: str) -> None:
    found = backend.run([frame]).ravel()
    error = np.abs(found - expected).max() if len(found) == len(expected) else np.inf
    if not error <= backend.tolerance * (1 + np.abs(expected).max()):
        raise BackendError(
            f"the {backend.name} backend failed its check at load: its logits are off by "
            f"{error:.3g} on {subject}, so it will not be used"
        )
