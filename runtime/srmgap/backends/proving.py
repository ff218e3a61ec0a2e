"""The check that every backend passes when it loads."""

import numpy as np

from srmgap.backends.base import Backend
from srmgap.backends.encodings import Encoding, encoded, encodings, plain_encoding, plain_frame
from srmgap.errors import BackendError
from srmgap.frames.arrays import Floats
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import Frame
from srmgap.model.file import Model
from srmgap.model.probe import probe_frames
from srmgap.routines.scoring import disagreement


def prove(backend: Backend, model: Model) -> None:
    frames = probe_frames(model.weights.channels)
    for pixels, expected in zip(frames, model.metadata.probe, strict=True):
        _compare(backend, plain_frame(pixels), np.array(expected, np.float32), "the model's probe")
    # The plain encoding is now proved, so it vouches for each conversion.
    for encoding in _conversions(backend, plain_encoding(model.weights.channels)):
        frame, meant = encoded(frames[0], encoding)
        _compare(backend, frame, backend.run([plain_frame(meant)]).ravel(), f"a {encoding} frame")


def _conversions(backend: Backend, plain: Encoding) -> list[Encoding]:
    """Every format, and every colour in one of them: a layout and its arithmetic are separate."""
    return [
        encoding
        for encoding in encodings(backend.formats, backend.colours)
        if encoding != plain
        and (encoding.format == "nv12" or encoding.colour in (DEFAULT_COLOUR, backend.colours[0]))
    ]


def _compare(backend: Backend, frame: Frame, expected: Floats, subject: str) -> None:
    found, expected = (np.array(part, np.float32) for part in (backend.run([frame]), expected))
    error = disagreement(found, expected, found.size) if found.size == expected.size else np.inf
    if error > backend.tolerance:
        raise BackendError(
            f"the {backend.name} backend failed its check at load: its logits are off by "
            f"{error:.2%} on {subject}, so it will not be used"
        )
