"""An output never replaces a file of another kind, such as a checkpoint or a photo."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path

from google.protobuf.message import DecodeError

from srmgap.errors import ModelError, UsageError
from srmgap.model.file import read_metadata

MODEL, FP16_GRAPH, CHECKPOINT = "an srmgap model", "an FP16 graph", "a checkpoint"
ENGINE, PAGE, PLOT, JSON = "an engine", "a web page", "a plot", "a JSON file"
_LARGEST_MODEL = 16 << 20


def check_replaceable(path: Path, kind: str) -> None:
    """Call it before the work, so that a refusal costs no time."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _TESTS[kind](path))):
        found = next((k for k, test in _TESTS.items() if path.is_file() and test(path)), None)
        raise UsageError(
            f"{path} exists and is {found + ', ' if found else ''}not {kind}, "
            "so it was not replaced; choose another name"
        )


def _precision(path: Path) -> str | None:
    try:
        return read_metadata(_head(path, _LARGEST_MODEL)).precision
    except (ModelError, DecodeError, KeyError, TypeError, ValueError):
        return None


def _is_checkpoint(path: Path) -> bool:
    return zipfile.is_zipfile(path) and b"data.pkl" in _head(path, 1024)


def _is_engine(path: Path) -> bool:
    has_description = path.with_name(f"{path.name}.json").exists()
    return has_description and not _precision(path) and not _is_checkpoint(path)


def _is_json(path: Path) -> bool:
    try:
        return isinstance(json.loads(_head(path, _LARGEST_MODEL)), dict)
    except ValueError:
        return False


def _head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


_TESTS: dict[str, Callable[[Path], bool]] = {
    MODEL: lambda path: _precision(path) == "fp32",
    FP16_GRAPH: lambda path: _precision(path) == "fp16",
    CHECKPOINT: _is_checkpoint,
    ENGINE: _is_engine,
    PAGE: lambda path: _head(path, 14).lower() == b"<!doctype html",
    PLOT: lambda path: b"matplotlib" in _head(path, 1 << 20).lower(),
    JSON: _is_json,
}
