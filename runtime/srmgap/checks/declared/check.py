"""The check of what a file declares. It alone reads more than pixels."""

import functools
import math
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from srmgap.checks.base import Check, Finding
from srmgap.checks.declared.manifests import read_manifest
from srmgap.checks.declared.scanning import Scan, scan
from srmgap.checks.declared.statements import Statement, of_source_type
from srmgap.frames.coverage import Covered
from srmgap.frames.frame import Frame, Origin

T = TypeVar("T")
_MOST_REASONS, _MOST_NOTES = 3, 5  # a long history repeats itself
_REMOTE = Statement("the file names a C2PA manifest that is kept elsewhere, and was not fetched")


class DeclaredCheck(Check):
    name = "declared"
    looks_for = "edits that the file itself declares, in C2PA or IPTC metadata"
    explanation = (
        "The file's own metadata says that it was generated or composited, "
        "or the file was changed after it was signed."
    )
    share = 0.0
    reads_pixels = False

    def applies(self, frame: Frame) -> bool:
        """Most files declare nothing, and so are judged just as their pixels would be."""
        return frame.origin.content is not None and any(_from_file(_scanned, frame.origin))

    def examine(self, frame: Frame, covered: Covered | None) -> Finding:
        statements = _from_file(_statements, frame.origin)
        reasons = [one.words for one in statements if one.is_tampering]
        notes = [one.words for one in statements if not one.is_tampering]
        return Finding(
            evidence=math.inf if reasons else -math.inf,
            reason="; ".join(reasons[:_MOST_REASONS]) or None,
            notes=tuple(notes[:_MOST_NOTES]),
        )


def _scanned(file: BinaryIO, editor: str | None) -> Scan:
    return scan(file)


def _statements(file: BinaryIO, editor: str | None) -> list[Statement]:
    found = scan(file)
    if found.has_manifest:
        statements = read_manifest(file, found.is_document)
    else:
        statements = [_REMOTE] if found.names_remote_manifest else []
    for value in found.source_types:
        statements += of_source_type(value, "IPTC", editor)
    return list(dict.fromkeys(statements))


def _from_file(read: Callable[[BinaryIO, str | None], T], origin: Origin) -> T:
    """A file of many pages is read once for all of them."""
    opened: Any = _opened if origin.page is None else _opened_lately
    found: T = opened(read, origin.content, origin.editor, origin.sha256)
    return found


def _opened(read: Callable[..., T], content: bytes | Path, editor: str | None, sha256: str) -> T:
    """`sha256` tells the cache when the file at a path has changed."""
    with content.open("rb") if isinstance(content, Path) else BytesIO(content) as file:
        return read(file, editor)


_opened_lately = functools.lru_cache(maxsize=2)(_opened)
