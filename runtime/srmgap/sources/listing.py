"""Telling sources from arrays, with no decoder imported."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from srmgap.errors import InputError
from srmgap.sources.discovery import Entry

_SOURCE_TYPES = (str, int, os.PathLike, Entry)


def listed(source: Any) -> tuple[Iterator[Any], bool]:
    """The sources or the arrays that `source` holds, and whether they are arrays."""
    if _is_source(source):
        return iter([source]), False
    if not isinstance(source, Iterable) or getattr(source, "ndim", 4) < 4:
        raise InputError("stream takes sources or an iterable of arrays; use predict for one array")
    items = iter(source)
    first = list(islice(items, 1))
    return chain(first, items), bool(first) and not _is_source(first[0])


def _is_source(item: Any) -> bool:
    return isinstance(item, _SOURCE_TYPES) or hasattr(item, "read")
