"""The places that a person should look at."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srmgap.frames.coverage import Box


@dataclass(frozen=True)
class Region:
    """A suspect part of a picture.

    Attributes:
        box: Left, top, right and bottom in pixels; the last two are exclusive.
        score: From 0 to 1, on the scale of `Result.score`.
        kind: What was seen there, such as "splice" or "copy-move".
        outline: The N x 2 corners of a polygon, x then y.
        twin: For a copy, the box of its other half.
    """

    box: Box
    score: float
    kind: str
    outline: np.ndarray = field(repr=False, compare=False)
    twin: Box | None = field(default=None, repr=False)

    @classmethod
    def around(
        cls, outline: np.ndarray, score: float, kind: str, size: tuple[int, int]
    ) -> "Region":
        """`size` is the picture's width and height."""
        corners = np.rint(outline.reshape(-1, 2)).clip(0, np.subtract(size, 1)).astype(np.int32)
        left, top, right, bottom = map(int, (*corners.min(0), *(corners.max(0) + 1)))
        return cls((left, top, right, bottom), score, kind, corners)

    def to_dict(self) -> dict[str, Any]:
        record = {"box": list(self.box), "score": self.score, "kind": self.kind}
        return record | ({"twin": list(self.twin)} if self.twin else {})
