"""The names that people give to folders of genuine pictures, forgeries and masks."""

import re
from pathlib import Path

GENUINE, FORGED, MASKS = "genuine", "forged", "masks"
_NAMES = {
    GENUINE: "authentic|au|real|genuine|original|pristine|clean|untampered|unedited|bonafide",
    FORGED: "tampered|tp|sp|fake|forged|forgery|forgeries|manipulated|edited|doctored|spliced?"
    "|splicing|copy.?move|altered|photoshopped|modified tp|4cam_splc",
    MASKS: "mask|gt|ground.?truth",
}
_CONTENTS = "image|img|photo|picture|video|clip|sequence"
_PATTERNS = {
    role: re.compile(rf"(\d[_-])?({names})s?([ _-]?({_CONTENTS})s?)?", re.I)
    for role, names in _NAMES.items()
}


def role_of(folder_name: str) -> str | None:
    """GENUINE, FORGED or MASKS, for a name such as `Real`, `1_fake` or `ground_truth`."""
    return next((role for role, names in _PATTERNS.items() if names.fullmatch(folder_name)), None)


def first_role(relative: Path) -> tuple[str | None, int]:
    """The role of the outermost folder in a file's path that has one, and its depth."""
    roles = enumerate(map(role_of, relative.parent.parts))
    return next(((role, depth) for depth, role in roles if role), (None, 0))
