"""One picture or video of a data set, with its label."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

from srmgap.errors import InputError
from srmgap.frames.arrays import Mask
from srmgap_train.data import masks


@dataclass(frozen=True)
class Sample:
    path: Path
    tampered: bool = False
    mask: Path | None = None  # a picture; or for a video, a picture or a video
    kind: str = "genuine"
    source: str = ""  # samples with one source stay on one side of a split
    collection: str = ""  # of a genuine sample: the first folder that sets it apart
    is_video: bool = False

    def read_mask(self, shape: tuple[int, ...]) -> Mask | None:
        """True on the forged pixels of a picture of this shape."""
        return masks.fitted(masks.read(self.mask), shape, self.mask) if self.mask else None

    def frame_masks(self) -> masks.FrameMasks:
        """For a video: which pixels of each frame are forged. Close it after use."""
        return masks.FrameMasks(self.mask, self._stated_start() if self.tampered else math.inf)

    def _stated_start(self) -> float | None:
        """The seconds at which the forgery begins, if a JSON file beside the video says so."""
        note = self.path.with_suffix(".json")
        try:
            fields = json.loads(note.read_bytes()) if note.is_file() else {}
        except (OSError, ValueError) as error:
            raise InputError(f"{note}: it cannot be read as JSON ({error})") from error
        start = fields.get("start") if isinstance(fields, dict) else None
        if start is not None and not (type(start) in (int, float) and 0 <= start < math.inf):
            raise InputError(f'{note}: "start" must be a number of seconds, not {start!r}')
        return start
