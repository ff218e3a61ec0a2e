"""The check that every backend passes when it loads."""

import numpy as np

from srmgap.backends.base import Backend
from srmgap.backends.encodings import BGR, encoded, encodings
from srmgap.errors import BackendError
from srmgap.frames.arrays import Floats
from srmgap.frames.frame import Frame
from srmgap.model.file import Model
from srmgap.model.probe import probe_frames


def prove(backend: Backend, model: Model) -> None:
    frames = probe_frames()
    for pixels, expected in zip(frames, model.metadata.probe, strict=True):
        _compare(backend, Frame((pixels,)), np.array(expected, np.float32), "the model's probe")
    # BGR is now proved, so it vouches for each conversion.
    for encoding in encodings(backend.formats, backend.colours):
        if encoding != BGR:
            frame, bgr = encoded(frames[0], encoding)
            _compare(backend, frame, backend.run([Frame((bgr,))]).ravel(), f"a {encoding} frame")


def _compare(backend: Backend, frame: Frame, expected: Floats, subject: str) -> None:
    found = backend.run([frame]).ravel()
    error = np.abs(found - expected).max() if len(found) == len(expected) else np.inf
    if not error <= backend.tolerance * (1 + np.abs(expected).max()):
        raise BackendError(
            f"the {backend.name} backend failed its check at load: its logits are off by "
            f"{error:.3g} on {subject}, so it will not be used"
        )
