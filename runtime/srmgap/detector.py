"""The public entry: a frame goes through the checks, and a result comes out."""

import threading
import time
import weakref
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from srmgap.backends.base import Backend, Options
from srmgap.checks.base import Check, Finding
from srmgap.checks.network import NetworkCheck, Timed
from srmgap.checks.quality import Look
from srmgap.checks.registry import SLOWER_CHECKS
from srmgap.checks.sampling import Background, Findings, Sampler
from srmgap.errors import InputError, UsageError
from srmgap.feed import Feed
from srmgap.frames import formats
from srmgap.frames.arrays import Pixels
from srmgap.frames.coverage import Coverage, Ignore
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import NO_PICTURE, Frame
from srmgap.model.file import Model
from srmgap.model.metadata import NETWORK
from srmgap.model.scoring import logit
from srmgap.sources.events import WAIT_SECONDS, SourceOptions, Status
from srmgap.system.files import PathLike
from srmgap.system.forking import fork_guard
from srmgap.system.threads import processors, usable_threads
from srmgap.verdict.result import Result

Switch = bool | Literal["auto"]
_MOST_AT_ONCE = 4  # pictures: each holds its own working memory


class Detector:
    """Judges pictures and video frames for signs of forgery.

    One detector serves any number of threads, and keeps working in a forked child.

    Args:
        model: An ONNX file written by srmgap. The default is the shipped model.
        backend: What runs the network: "auto", or a name from docs/backends.md.
        engine: A file from `srmgap export`, for a GPU backend. The default is from the cache.
        threads: The most threads that srmgap keeps busy. The default is the processors, up to 8.
        threshold: From 0 to 1, in place of the model's. It moves every check's threshold alike.
        ignore: What to leave out: boxes of left, top, right and bottom, a mask, or a mask's path.
        copy_move: The matcher's switch. True runs it on every frame and False on none. "auto"
            runs it on pictures, and on about one frame a second of video.
        roi: A box. Only what is inside is judged.
        switches: The other slower checks' switches, by name, such as `jpeg_history=False`.
    """

    def __init__(
        self,
        model: PathLike | Model | None = None,
        backend: str = "auto",
        engine: PathLike | None = None,
        threads: int | None = None,
        threshold: float | None = None,
        ignore: Ignore | None = None,
        copy_move: Switch = "auto",
        roi: Sequence[int] | None = None,
        **switches: Switch,
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise UsageError(f"threshold must be from 0 to 1, got {threshold}")
        self.model = model if isinstance(model, Model) else Model.load(model)
        self._slower = _switched_on(switches | {"copy_move": copy_move}, self.model)
        calibrated = self.model.settings(NETWORK).threshold
        self.threshold = calibrated if threshold is None else threshold
        self._shifts = {NETWORK: 0.0} | {
            check.name: logit(calibrated) - logit(check.settings.threshold)
            for check in self._slower
        }
        options = Options(usable_threads(threads), Path(engine) if engine else None)
        # The slower checks leave processors idle. A cap is kept by judging one picture at a time.
        is_capped = threads is not None and threads < processors()
        most = _MOST_AT_ONCE if self._slower and not is_capped else 1
        self.pictures_at_once = min(options.threads, most)
        self._coverage = Coverage(ignore, roi)
        self._lent: weakref.WeakValueDictionary[int, Pixels] = weakref.WeakValueDictionary()
        self._lent_formats: dict[int, str] = {}
        self._background = Background()
        with fork_guard:
            self._network = NetworkCheck(self.model, backend, options)

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def backend(self) -> Backend:
        return self._network.backend

    def close(self) -> None:
        """Free the backend. The detector takes no more work."""
        with fork_guard:
            self._network.close()

    def predict(
        self,
        image: Any,
        format: str | None = None,
        width: int | None = None,
        colour: str = DEFAULT_COLOUR,
    ) -> Result:
        """Judge one picture or frame. Of a file with several pages, the most suspect is returned.

        A lent buffer, a CUDA array or a camera's format is a frame, and gets the network alone.
        Anything else is a picture, and gets every check.

        Args:
            image: A path, a file's bytes, a PIL image, a uint8 array, a CUDA array, or a tuple
                of a YUV frame's separate planes.
            format: An array's layout, if it is not H x W x 3 BGR, H x W x 4 BGRA or gray.
            width: The picture's width, if an array's rows are padded.
            colour: How a YUV format stands for colour: "bt601" or "bt709", with "-full" added
                if luma spans 0 to 255.
        """
        if _is_array(image) or isinstance(image, tuple):
            return self.judge(self._frame_of(image, format, width, colour))
        if format is not None or width is not None:
            raise UsageError("format and width describe an array; shape raw bytes with numpy first")
        from srmgap.sources.pictures import decode

        return max(
            map(self.judge, decode(image)),
            key=lambda result: (result.tampered, result.inconclusive is not None, result.score),
        )

    def predict_batch(
        self,
        images: Sequence[Any],
        format: str | None = None,
        width: int | None = None,
        colour: str = DEFAULT_COLOUR,
    ) -> list[Result]:
        """Judge arrays of one size as `predict` would, in as few launches as the backend allows."""
        frames = [self._frame_of(image, format, width, colour) for image in images]
        sizes = {(frame.height, frame.width) for frame in frames}
        if len(sizes) > 1:
            raise InputError(f"a batch needs frames of one size, got {sorted(sizes)}")
        if len({frame.format for frame in frames}) != 1:
            return list(map(self.judge, frames))
        with fork_guard:
            found = self._network.examine_all(frames, self._coverage.of(*sizes.pop()))
            return [self._conclude(*pair, None) for pair in zip(frames, found, strict=True)]

    def stream(
        self,
        source: Any,
        every: int = 1,
        on_error: Callable[[str, InputError], None] | None = None,
        on_status: Callable[[Status], None] | None = None,
        stop: threading.Event | None = None,
        *,
        on_pass: Callable[[str, str], None] | None = None,
        max_frames: int | None = None,
        format: str | None = None,
        width: int | None = None,
        colour: str = DEFAULT_COLOUR,
        size: tuple[int, int] | None = None,
        fps: float | None = None,
        wait: float = WAIT_SECONDS,
    ) -> Generator[Result, None, None]:
        """Judge everything in a source, or in several. Live sources run together, after the files.

        Args:
            source: A file, folder, glob, video, camera or URL; an iterable of those; an iterable
                of arrays; or an open binary file, such as a pipe.
            every: Judge every Nth frame of video.
            on_error: Is given a source that could not be judged and its error. Without it, the
                errors are raised together at the end. Neither way stops the other sources.
            on_status: Is given each video's `Status` every few seconds, and when its link changes.
            stop: Setting this from any thread ends the loop, even while a stream is down.
            on_pass: Is given each file in a folder that was passed over, and why. Without it,
                they are logged.
            max_frames: End each source after this many results.
            format, width, colour: As for `predict`, for arrays and for raw frames in a pipe.
            size: Width and height, of raw frames in a pipe or to ask of a local camera.
            fps: Frames a second, likewise.
            wait: How many seconds a live source may take to give its first frame.
        """
        from srmgap import streaming

        self._network.ensure_usable()
        options = SourceOptions(every, max_frames, format, width, colour, size, fps, wait)
        judging = streaming.Judging(
            self.judge, self.feed, self._network.stage, self._network.options, self.pictures_at_once
        )
        listeners = streaming.Listeners(on_error, on_status, on_pass)
        return streaming.stream(judging, source, options, listeners, stop or threading.Event())

    def feed(self, source: str | None = None, live: bool = True) -> Feed:
        """For a capture loop of your own: it judges one camera's frames as `stream` does.

        Args:
            source: A name for its results.
            live: False for a recording, whose frames may wait for the slower checks.
        """
        sampled = [check for check, switch in self._slower.items() if switch == "auto"]
        sampler = Sampler(
            lambda frame: self._examine(frame, sampled),
            lambda name, found: found.evidence + self._shifts[name] > logit(self.threshold),
            self._background if live else None,
        )

        def judge(frame: Frame) -> Result:
            return self.judge(frame, sampler if sampled else None)

        return Feed(judge, self._frame_of, source, live)

    def lend_frame(self, height: int, width: int, format: str = "bgr") -> Pixels:
        """A buffer for a camera to fill, pinned on a GPU. `predict` knows its format, makes no
        copy of it, and runs the network alone on it.
        """
        with fork_guard:
            buffer = self._network.lend(formats.buffer_shape(height, width, format))
        self._lent[id(buffer)], self._lent_formats[id(buffer)] = buffer, format
        weakref.finalize(buffer, self._lent_formats.pop, id(buffer), None)
        return buffer

    def judge(self, frame: Frame, sampler: Sampler | None = None) -> Result:
        """The step that every source ends in."""
        if frame.origin.flaw == NO_PICTURE:
            return self._result(frame, {}, {}, None)
        formats.check_size(frame.height, frame.width)
        with fork_guard:
            frame = self._network.readable(frame)
            covered = self._coverage.of(frame.height, frame.width)
            return self._conclude(frame, self._network.examine_all([frame], covered)[0], sampler)

    def _frame_of(self, image: Any, format: str | None, width: int | None, colour: str) -> Frame:
        arrays = image if isinstance(image, tuple) and image else (image,)
        if not all(map(_is_array, arrays)):
            raise InputError(f"expected a uint8 array, got {type(image).__name__}")
        is_lent = self._lent.get(id(image)) is image
        is_on_gpu = not isinstance(arrays[0], np.ndarray)
        frame = Frame.of_arrays(
            [a if isinstance(a, np.ndarray) else self._network.adopt(a) for a in arrays],
            format or (self._lent_formats[id(image)] if is_lent else None),
            width,
            colour,
        )
        frame.is_picture = not (is_lent or is_on_gpu or frame.format in formats.CAMERA_FORMATS)
        if frame.format != "bgr":  # before any copy, which a conversion makes needless
            with fork_guard:
                frame = self._network.readable(frame)
        return frame if is_lent or is_on_gpu else frame.owned()

    def _conclude(self, frame: Frame, network: Timed, sampler: Sampler | None) -> Result:
        started = time.perf_counter()
        look = Look(frame, self._coverage.of(frame.height, frame.width))
        timings = {"decode": frame.origin.decode_ms, **network[1], "scoring": _ms_since(started)}
        due = [c for c, switch in self._slower.items() if switch != "auto" or c.applies(frame)]
        findings = {NETWORK: network[0]}
        if due:
            with self._network.leaving_a_processor():
                findings |= self._examine(frame, due)
        if sampler:
            findings = findings | sampler.findings(frame)
        timings |= {n: f.milliseconds for n, f in findings.items() if f.milliseconds}
        return self._result(frame, findings, timings, look)

    def _examine(self, frame: Frame, checks: Sequence[Check]) -> Findings:
        with fork_guard:
            covered, on_host = self._coverage.of(frame.height, frame.width), frame.as_bgr()
            findings = {}
            for check in checks:
                started = time.perf_counter()
                finding = check.examine(on_host, covered)
                findings[check.name] = replace(finding, milliseconds=_ms_since(started))
        return findings

    def _result(
        self,
        frame: Frame,
        findings: dict[str, Finding],
        timings: dict[str, float],
        look: Look | None,
    ) -> Result:
        origin = frame.origin
        return Result(
            threshold=self.threshold,
            findings=findings,
            shifts=self._shifts,
            width=frame.width,
            height=frame.height,
            origin=origin,
            model=self.model.sha256,
            backend=self.backend.name,
            timings=timings,
            age=time.time() - origin.captured if origin.captured else 0.0,
            look=look,
            kept_frame=frame.to_keep(),
        )


def _switched_on(switches: dict[str, Switch], model: Model) -> dict[Check, Switch]:
    names = [check.name for check in SLOWER_CHECKS]
    for name, switch in switches.items():
        if name not in names:
            raise UsageError(
                f"unknown option {name!r}: the checks' switches are {', '.join(names)}"
            )
        if switch not in (True, False, "auto"):
            raise UsageError(f"{name} must be True, False or 'auto', got {switch!r}")
    return {
        check(model.settings(check.name)): switch
        for check in SLOWER_CHECKS
        if (switch := switches.get(check.name, "auto"))
    }


def _is_array(image: Any) -> bool:
    return isinstance(image, np.ndarray) or hasattr(image, "__cuda_array_interface__")


def _ms_since(started: float) -> float:
    return (time.perf_counter() - started) * 1e3
