"""The lists of checks. A new one needs its module and a line here."""

from srmgap.checks.base import Check, Scored, Switchable
from srmgap.checks.burnt_in.finder import BurntInFinder
from srmgap.checks.copy_move.check import CopyMoveCheck
from srmgap.checks.date_stamp.finder import DateStampFinder
from srmgap.checks.declared.check import DeclaredCheck
from srmgap.checks.jpeg_history.check import JpegHistoryCheck
from srmgap.checks.network import NetworkCheck
from srmgap.checks.over_time import AsideFinder, CheckOverTime
from srmgap.checks.replay.check import ReplayCheck
from srmgap.checks.still_region.check import StillRegionCheck
from srmgap.checks.sudden_patch.check import SuddenPatchCheck
from srmgap.checks.wiped.check import WipedCheck

# The network runs on every frame. These run on pictures, and on a sample of a video's frames.
SLOWER_CHECKS: list[type[Check]] = [
    CopyMoveCheck,
    JpegHistoryCheck,
    DeclaredCheck,
    WipedCheck,
]

# These see every frame of a video, and remember earlier ones.
CHECKS_OVER_TIME: list[type[CheckOverTime]] = [
    ReplayCheck,
    StillRegionCheck,
    SuddenPatchCheck,
]

# These find what a camera draws on its own frames, which no check may then count.
ASIDE_FINDERS: list[type[AsideFinder]] = [
    BurntInFinder,
    DateStampFinder,
]


def optional_checks() -> list[type[Switchable]]:
    """All that has a switch."""
    return [*SLOWER_CHECKS, *CHECKS_OVER_TIME, *ASIDE_FINDERS]


def check_named(name: str) -> type[Scored] | None:
    checks: list[type[Scored]] = [NetworkCheck, *SLOWER_CHECKS, *CHECKS_OVER_TIME]
    return next((check for check in checks if check.name == name), None)
