"""The list of checks. A new one needs its module and a line here."""

from srmgap.checks.base import Check
from srmgap.checks.copy_move.check import CopyMoveCheck
from srmgap.checks.jpeg_history.check import JpegHistoryCheck
from srmgap.checks.network import NetworkCheck

# The network runs on every frame. These run on pictures, and on a sample of a video's frames.
SLOWER_CHECKS: list[type[Check]] = [
    CopyMoveCheck,
    JpegHistoryCheck,
]


def check_named(name: str) -> type[Check] | None:
    checks: list[type[Check]] = [NetworkCheck, *SLOWER_CHECKS]
    return next((check for check in checks if check.name == name), None)
