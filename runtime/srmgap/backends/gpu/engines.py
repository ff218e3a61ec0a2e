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

from platformdirs import user_cache_path

from srmgap.errors import ModelError, UnavailableError
from srmgap.model.file import SHIPPED_MODEL, Model
from srmgap.model.metadata import check_format_version
from srmgap.system.files import write_atomically, write_json

FORMAT_VERSION = 1
SUFFIXES = {"tensorrt": ".engine", "cuda": ".kernels"}
_MEANINGS = {"backend": "backend", "weights_id": "model", "gpu": "GPU", "library": "library"}


@dataclass(frozen=True)
class Target:
    """All that must be the same where an engine is built and where it runs."""

    backend: str
    weights_id: str | None  # None: any weights
    gpu: str | None  # None: any GPU that the library supports
    library: str


@dataclass(frozen=True)
class Description(Target):
    precision: str = "fp16"
    size: tuple[int, int] | None = None  # width and height that it is tuned for
    max_size: tuple[int, int] | None = None
    max_batch: int = 1
    sha256: str = ""
    format_version: int = FORMAT_VERSION


def cache_folder() -> Path:
    return Path(os.environ.get("SRMGAP_CACHE") or user_cache_path("srmgap"))


def cache_path(description: Description) -> Path:
    parts = [(description.weights_id or "any")[:12], description.precision]
    if description.size and description.max_size:
        parts += ["{}x{}".format(*size) for size in (description.size, description.max_size)]
        parts.append(f"batch{description.max_batch}")
    name = "_".join([*parts, description.gpu or "any", description.library])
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


def save(path: Path, content: bytes, description: Description) -> None:
    write_atomically(path, content)
    hashed = dataclasses.replace(description, sha256=hashlib.sha256(content).hexdigest())
    write_json(description_path(path), dataclasses.asdict(hashed))


def read_description(engine: Path) -> Description:
    path = description_path(engine)
    if not engine.is_file():
        raise ModelError(f"{engine}: no such file")
    try:
        fields = json.loads(path.read_bytes())
        check_format_version(fields["format_version"], FORMAT_VERSION)
        return Description(**fields)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path} is missing or damaged. Copy it with the engine, or run `srmgap export` again"
        ) from error


def load(named: Path | None, here: Target, model: Model) -> tuple[bytes, Description]:
    """The named engine, or the newest in the cache that fits."""
    path = named or next((path for path, built in cached() if not _misfits(built, here)), None)
    if path is None:
        stale = [_misfits(built, here) for _, built in cached() if built.backend == here.backend]
        why = f" (the last one was {stale[0]})" if stale else ""
        raise UnavailableError(
            f"no engine fits{why}. Build one: {build_command(here, model, None)}"
        )
    description, content = read_description(path), path.read_bytes()
    problem = _misfits(description, here)
    if not problem and hashlib.sha256(content).hexdigest() != description.sha256:
        problem = "cut off or damaged"
    if problem:
        raise ModelError(f"{path} is {problem}. Rebuild it: {build_command(here, model, named)}")
    return content, description


def build_command(here: Target, model: Model, output: Path | None) -> str:
    source = [] if model.path in (None, SHIPPED_MODEL) else [str(model.path)]
    target = ["-o", str(output)] if output else []
    return shlex.join(["srmgap", "export", *source, "--format", here.backend, *target])


def _misfits(built: Target, here: Target) -> str:
    differences = [
        f"another {meaning} ({_short(field, theirs)}, not {_short(field, getattr(here, field))})"
        for field, meaning in _MEANINGS.items()
        if (theirs := getattr(built, field)) not in (None, getattr(here, field))
    ]
    return "built for " + " and ".join(differences) if differences else ""


def _short(field: str, value: str | None) -> str | None:
    return value[:12] if value and field == "weights_id" else value
