"""The check that every backend passes when it loads."""

import numpy as np

from srmgap.backends.base import Backend
from srmgap.errors import BackendError
from srmgap.frames.frame import Frame
from srmgap.model.file import Model
from srmgap.model.probe import probe_frames


def prove(backend: Backend, model: Model) -> None:
    for pixels, expected in zip(probe_frames(), model.metadata.probe, strict=True):
        found = backend.run([Frame((pixels,))]).ravel()
        error = np.abs(found - expected).max() if len(found) == len(expected) else np.inf
        if not error <= backend.tolerance * (1 + np.abs(expected).max()):
            raise BackendError(
                f"the {backend.name} backend failed its check at load: its logits are off by "
                f"{error:.3g} on the model's probe, so it will not be used"
            )
