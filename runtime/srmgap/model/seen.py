"""Which files a model was trained, validated and calibrated on, kept in its provenance.

A file is known by the start of its SHA-256, so it may be moved or renamed, and the model gives
away no names.
"""

import base64
import re
from collections.abc import Iterable

from srmgap.model.metadata import Fields

TRAINED, HELD_OUT, CALIBRATED = "trained", "held_out", "calibrated"
_KEY = "seen"
_BYTES = 6  # among a million files on each side, one false match has a chance of 0.4%
_MARK = re.compile(f".{{{_BYTES * 4 // 3}}}")


def mark(sha256: str) -> str:
    return base64.b64encode(bytes.fromhex(sha256)[:_BYTES]).decode()


def marks(provenance: Fields, use: str) -> set[str]:
    return set(_MARK.findall(provenance.get(_KEY, {}).get(use, "")))


def noting(provenance: Fields, use: str, hashes: Iterable[str]) -> Fields:
    """The provenance, with these files added to those that were put to this use."""
    found = marks(provenance, use) | set(map(mark, hashes))
    return provenance | {_KEY: provenance.get(_KEY, {}) | {use: "".join(sorted(found))}}


def inherited(provenance: Fields) -> Fields:
    """What a model that is fine-tuned from this one has seen too."""
    kept = {use: found for use, found in provenance.get(_KEY, {}).items() if use != HELD_OUT}
    return {_KEY: kept} if kept else {}
