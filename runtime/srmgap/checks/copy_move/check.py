"""The copy-move check."""

from srmgap.checks.base import Check, Finding
from srmgap.errors import ModelError
from srmgap.frames.coverage import Covered
from srmgap.frames.frame import Frame
from srmgap.model.metadata import CheckSettings

# What tells a copy from tiles, windows and text. The model holds a logistic weight for each.
FEATURES = (
    "bias", "anchors", "area", "exactness", "distance", "uniqueness", "shared", "tint", "rivals",
)  # fmt: skip
EXACT_COPY = "exact_copy"  # the logit of the smallest pixel-exact copy


class CopyMoveCheck(Check):
    name = "copy_move"
    looks_for = "copied regions"
    explanation = "Two parts of the picture match too closely to be two real things."
    needs = ("cv2",)

    def __init__(self, settings: CheckSettings) -> None:
        if odd := settings.weights.keys() ^ {*FEATURES, EXACT_COPY}:
            raise ModelError(
                f"the model is damaged: copy_move's weights differ in {', '.join(sorted(odd))}"
            )
        super().__init__(settings)

    def examine(self, frame: Frame, covered: Covered | None) -> Finding:
        # Imported here so that a process that judges only frames never loads OpenCV.
        from srmgap.checks.copy_move.search import find_twins

        counted = covered.cells if covered else None
        return Finding.of(find_twins(frame, counted, self.settings.weights))
