"""Engine files, the JSON description beside each, and the cache that holds them."""

import dataclasses
import hashlib
import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from platformdirs import user_cache_path

from srmgap.backends.encodings import BGR, GRAY, Encoding, encodings, plain_encoding
from srmgap.errors import ModelError, UnavailableError
from srmgap.limits import MIN_SIDE
from srmgap.model.file import SHIPPED_MODEL, SHIPPED_MODELS, Model
from srmgap.model.metadata import check_format_version
from srmgap.system.files import write_atomically, write_json

FORMAT_VERSION = 3  # format 2 had no `multiprocessors`, and 1 no `input`, `colour` or `scored`
SUFFIXES = {"tensorrt": ".engine", "cuda": ".kernels"}
_MEANINGS = {
    "backend": "backend",
    "weights_id": "model",
    "gpu": "GPU",
    "multiprocessors": "number of multiprocessors",
    "library": "library",
}
_Side = Annotated[int, msgspec.Meta(ge=MIN_SIDE)]


@dataclass(frozen=True)
class Target:
    """All that must be the same where an engine is built and where it runs."""

    backend: Literal["tensorrt", "cuda"]
    weights_id: str | None  # None: any weights
    gpu: str | None  # None: any GPU that the library supports
    library: str
    # Every Orin has the same name, whatever its size. None: any number.
    multiprocessors: int | None = None


@dataclass(frozen=True)
class Description(Target):
    precision: str = "fp16"
    size: tuple[_Side, _Side] | None = None  # width and height that it is tuned for
    max_size: tuple[_Side, _Side] | None = None
    max_batch: Annotated[int, msgspec.Meta(ge=1)] = 1
    input: str = BGR.format
    colour: str = BGR.colour
    scored: bool = False  # whether it also gives a score, and a verdict by a fixed threshold
    sha256: str = ""
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if self.encoding not in (GRAY, *encodings()):
            raise ValueError(f"no engine takes {self.input} {self.colour}")
        if self.backend == "tensorrt" and self.max_size is None:
            raise ValueError("a TensorRT engine has a largest size")

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.input, self.colour)


def cache_folder() -> Path:
    return Path(os.environ.get("SRMGAP_CACHE") or user_cache_path("srmgap"))


def cache_path(description: Description) -> Path:
    parts = [(description.weights_id or "any")[:12], description.precision]
    if description.size and description.max_size:
        parts += ["{}x{}".format(*size) for size in (description.size, description.max_size)]
        parts.append(f"batch{description.max_batch}")
    if description.encoding != BGR:
        parts.append(str(description.encoding))
    parts.append(description.gpu or "any")
    if description.multiprocessors:
        parts.append(f"{description.multiprocessors}SMs")
    name = "_".join([*parts, description.library])
    return cache_folder() / (re.sub(r"[^\w.]+", "-", name) + SUFFIXES[description.backend])


def cached() -> list[tuple[Path, Description]]:
    """Newest first."""
    paths = [path for suffix in SUFFIXES.values() for path in cache_folder().glob(f"*{suffix}")]
    found = []
    for path in sorted(paths, key=os.path.getmtime, reverse=True):
        with suppress(ModelError):
            found.append((path, read_description(path)))
    return found


def description_path(engine: Path) -> Path:
    return engine.with_name(f"{engine.name}.json")


def companion_path(engine: Path, encoding: Encoding) -> Path:
    """An engine has one input. Those that were built with it, for others, lie beside it."""
    return engine.with_name(f"{engine.stem}.{str(encoding).replace(' ', '-')}{engine.suffix}")


def save(path: Path, content: bytes, description: Description) -> None:
    write_atomically(path, content)
    hashed = dataclasses.replace(description, sha256=hashlib.sha256(content).hexdigest())
    write_json(description_path(path), dataclasses.asdict(hashed))


def parse_description(content: bytes) -> Description:
    try:
        fields = json.loads(content)
        check_format_version(fields["format_version"], FORMAT_VERSION)
        return msgspec.convert(fields, Description)
    except (KeyError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise ModelError(
            f"the file is damaged ({error}). Delete it and its engine, and export again"
        ) from error


def read_description(engine: Path) -> Description:
    path = description_path(engine)
    if not engine.is_file():
        raise ModelError(f"{engine}: no such file")
    try:
        return parse_description(path.read_bytes())
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}. Copy it with the engine") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def load(named: Path | None, here: Target, model: Model) -> list[tuple[bytes, Description]]:
    """The named engine or those in the cache that fit: one for each input, the plain one too."""
    plain = _plain_input(here, model)
    paths = [named] if named else _choose_from_cache(here, model)
    asked = read_description(paths[0])
    if named and asked.encoding != plain:
        paths += [companion_path(named, plain), *_other_colours(named, asked)]
    loaded: list[tuple[bytes, Description]] = []
    for path in paths:
        if not path.exists():
            raise ModelError(f"{path} is missing. Copy it with {named}: it takes the other formats")
        description, content = read_description(path), path.read_bytes()
        problem = _misfits(description, here)
        if not problem and hashlib.sha256(content).hexdigest() != description.sha256:
            problem = "cut off or damaged"
        if not problem and named and len(loaded) == 1 and description.encoding != plain:
            problem = f"for {description.encoding}, not for {plain}"
        if problem:
            command = build_command(here, model, named, asked if named else description)
            raise ModelError(f"{path} is {problem}. Rebuild it: {command}")
        loaded.append((content, description))
    return loaded


def build_command(
    here: Target, model: Model, output: Path | None, like: Description | None = None
) -> str:
    words = ["srmgap", "export"]
    if model.path and model.path != SHIPPED_MODEL:
        names = {path: name for name, path in SHIPPED_MODELS.items()}
        words.append(names.get(model.path, str(model.path)))
    words += ["--format", here.backend]
    if like and like.size and like.max_size:
        size, most = ("{}x{}".format(*sides) for sides in (like.size, like.max_size))
        words += ["--size", size, *["--max-size", most] * (most != size)]
        words += ["--max-batch", str(like.max_batch)] * (like.max_batch > 1)
    if like and like.encoding not in (GRAY, _plain_input(here, model)):
        words += ["--input", like.input]
        words += ["--colour", like.colour] if like.colour != BGR.colour else []
    words += ["--scored"] if like and like.scored else []
    return shlex.join(words + (["-o", str(output)] if output else []))


def _other_colours(named: Path, asked: Description) -> list[Path]:
    """The companions that differ from the named engine in colour alone. Others are left over."""
    found = []
    for encoding in encodings((asked.input,)):
        path = companion_path(named, encoding)
        with suppress(ModelError):
            built = read_description(path)
            twin = dataclasses.replace(asked, colour=encoding.colour, sha256=built.sha256)
            if built == twin and encoding != asked.encoding:
                found.append(path)
    return found


def _plain_input(here: Target, model: Model) -> Encoding:
    """What the engine that takes all other frames is described with. Kernels serve any model."""
    return BGR if here.backend == "cuda" else plain_encoding(model.weights.channels)


def _choose_from_cache(here: Target, model: Model) -> list[Path]:
    """The newest for the plain input, and the newest with its limits for each camera format."""
    plain = _plain_input(here, model)
    ours = [(p, built) for p, built in cached() if built.backend == here.backend]
    fitting = [(p, built) for p, built in ours if not built.scored and not _misfits(built, here)]
    main = next((built for _, built in fitting if built.encoding == plain), None)
    if main is None:
        stale = next(filter(None, (_misfits(built, here) for _, built in ours)), None)
        why = f" (the last one was {stale})" if stale else ""
        raise UnavailableError(
            f"no engine fits{why}. Build one: {build_command(here, model, None)}"
        )
    newest: dict[Encoding, Path] = {}
    for path, built in fitting:
        if (built.max_size, built.max_batch) == (main.max_size, main.max_batch):
            newest.setdefault(built.encoding, path)
    return list(newest.values())


def _misfits(built: Target, here: Target) -> str:
    differences = [
        f"another {meaning} ({_short(field, theirs)}, not {_short(field, getattr(here, field))})"
        for field, meaning in _MEANINGS.items()
        if (theirs := getattr(built, field)) not in (None, getattr(here, field))
    ]
    return "built for " + " and ".join(differences) if differences else ""


def _short(field: str, value: object) -> str:
    return str(value)[:12] if field == "weights_id" else str(value)
