"""What is timed of srmgap: the network alone, as the peers run it, or all that a user would run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srmgap.checks.registry import optional_checks
from srmgap.detector import Detector
from srmgap.errors import InputError
from srmgap.frames.frame import Frame
from srmgap.sources.files import read_file
from srmgap.verdict.result import Result
from srmgap_bench.inputs import Frames, in_format, placed

NETWORK, WHOLE = "network", "whole"
# As a Detector's arguments.
NETWORK_ALONE: dict[str, Any] = {check.name: False for check in optional_checks()}
Job = tuple[Callable[[Sequence[Any]], list[Result]], Sequence[Any]]  # a function, and its inputs


@dataclass(frozen=True)
class Workload:
    """How frames reach the detector."""

    memory: str = "host"
    format: str = "bgr"
    cameras: int = 1
    fps: float | None = None


def network(detector: Detector, frames: Frames, load: Workload) -> Job:
    """The detector must have its other checks off."""

    def run(batch: Sequence[Any]) -> list[Result]:
        if batch[1:]:
            return detector.predict_batch(batch, load.format)
        return [detector.predict(batch[0], load.format)]

    return run, _buffers(detector, frames, load)


def whole(detector: Detector, frames: Frames, load: Workload) -> Job:
    """From the file or the camera's buffer to the verdict. One call serves every camera once."""
    if frames.paths:
        return lambda batch: _read([detector.predict(path) for path in batch]), frames.paths
    is_live = frames.video is None or bool(load.fps)
    feeds = [detector.feed(live=is_live) for _ in range(load.cameras)]
    if frames.video is not None:
        pairs = [(feed, _looped(frames.video)) for feed in feeds]
        return lambda batch: _read([f.judge(next(v)) for _ in batch for f, v in pairs]), [None]
    buffers = _buffers(detector, frames, load)
    return lambda batch: _read([f.predict(b, load.format) for b in batch for f in feeds]), buffers


def _buffers(detector: Detector, frames: Frames, load: Workload) -> list[Any]:
    buffers = (in_format(pixels, load.format) for pixels in frames.pixels)
    return [placed(buffer, load.format, load.memory, detector) for buffer in buffers]


def _read(results: list[Result]) -> list[Result]:
    """A result works out its verdict when asked, and a user always asks."""
    for result in results:
        _ = result.verdict
    return results


def _looped(video: Path) -> Iterator[Frame]:
    while True:
        for event in read_file(video, str(video), every=1):
            if not isinstance(event, Frame):
                raise getattr(event, "error", InputError(f"{video} cannot be read"))
            yield event
