"""An output never replaces an input, another output, or a file of another kind."""

import argparse
import json
import os
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, product
from pathlib import Path

from google.protobuf.message import DecodeError

from srmgap.backends.gpu import engines
from srmgap.errors import ModelError, UsageError
from srmgap.model.file import read_metadata, read_variant

MODEL, FP16_GRAPH, CHECKPOINT = "an srmgap model", "an FP16 graph", "a checkpoint"
ENGINE, PAGE, PLOT, JSON = "an engine", "a web page", "a plot", "a JSON file"
ENGINE_DESCRIPTION, TABLE = "an engine's description", "a report in CSV"
_LARGEST_MODEL = 16 << 20


def output(text: str) -> Path:
    """The type of every argument that names what a command writes. `check_apart` looks for it."""
    return Path(text)


def check_apart(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Refuse an output that is, by whatever name, another output or a file to be read."""
    outputs, inputs = (list(_paths(parser, args, written)) for written in (True, False))
    for (name, path), (other_name, other) in combinations(outputs, 2):
        if _is_same(path, other):
            raise UsageError(f"{name} and {other_name} both name {path}; give each its own")
    for (name, path), (_, other) in product(outputs, inputs):
        if os.path.isfile(other) and _is_same(path, other):
            raise UsageError(f"{path} is the input; choose another name for {name}")
    for name, path in outputs:
        with suppress(OSError):  # it does not exist yet, or standard output is no file
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno())):
                raise UsageError(f"{name} and standard output both go to {path}; give each its own")


def check_replaceable(path: Path, kind: str) -> None:
    """Call it before the work, so that a refusal costs no time."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    found = _kind_of(path) if path.is_file() else None
    if found != kind:
        raise UsageError(
            f"{path} exists and is {found + ', ' if found else ''}not {kind}, "
            "so it was not replaced; choose another name"
        )


def graph_kind(is_half: bool, variant: str) -> str:
    """A graph with another input or other outputs is another kind: programs depend on them."""
    if not variant:
        return FP16_GRAPH if is_half else MODEL
    return f"{FP16_GRAPH if is_half else 'a graph'} ({variant})"


def _paths(
    parser: argparse.ArgumentParser, args: argparse.Namespace, written: bool
) -> Iterator[tuple[str, Path]]:
    """Any free text that a command is given may be the path of an input."""
    for action in parser._actions:
        if (action.type is output) == written and not action.choices:
            given = getattr(args, action.dest, None)
            for value in given if isinstance(given, list) else [given]:
                if isinstance(value, (str, Path)):
                    yield max(action.option_strings, key=len, default=action.dest), Path(value)


def _is_same(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


def _kind_of(path: Path) -> str | None:
    content = _head(path, _LARGEST_MODEL)
    try:
        return graph_kind(read_metadata(content).precision == "fp16", read_variant(content))
    except (ModelError, DecodeError, KeyError, TypeError, ValueError):
        return next((kind for kind, test in _TESTS.items() if test(path)), None)


def _is_checkpoint(path: Path) -> bool:
    return zipfile.is_zipfile(path) and b"data.pkl" in _head(path, 1024)


def _is_engine(path: Path) -> bool:
    description = engines.description_path(path)
    return description.is_file() and _is_engine_description(description)


def _is_engine_description(path: Path) -> bool:
    try:
        engines.parse_description(_head(path, _LARGEST_MODEL))
    except ModelError:
        return False
    return True


def _is_json(path: Path) -> bool:
    try:
        return isinstance(json.loads(_head(path, _LARGEST_MODEL)), dict)
    except ValueError:
        return False


def _head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


# The first that passes names the file's kind.
_TESTS: dict[str, Callable[[Path], bool]] = {
    CHECKPOINT: _is_checkpoint,
    ENGINE_DESCRIPTION: _is_engine_description,
    JSON: _is_json,
    PAGE: lambda path: _head(path, 14).lower() == b"<!doctype html",
    TABLE: lambda path: _head(path, 100).replace(b'"', b"").find(b"source,verdict,score,") >= 0,
    PLOT: lambda path: b"matplotlib" in _head(path, 1 << 20).lower(),
    ENGINE: _is_engine,
}
