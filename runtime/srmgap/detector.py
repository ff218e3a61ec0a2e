"""The public entry. It only hands each call to the part whose job that is."""

import threading
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from srmgap.backends.base import Backend, Options
from srmgap.buffers import Buffers, is_array
from srmgap.checks.sampling import Background
from srmgap.errors import InputError, UsageError, naming_what_is_missing
from srmgap.feed import Feed
from srmgap.frames.arrays import Pixels
from srmgap.frames.coverage import Coverage, Ignore
from srmgap.frames.formats import DEFAULT_COLOUR
from srmgap.frames.frame import Frame
from srmgap.judging import Judge, Switch
from srmgap.model.file import Model
from srmgap.sources.events import WAIT_SECONDS, SourceOptions, Status, VideoEnd
from srmgap.system.files import PathLike
from srmgap.system.forking import fork_guard
from srmgap.system.threads import processors, usable_processes, usable_threads
from srmgap.verdict.alarm import AlarmEvent
from srmgap.verdict.result import Result

if TYPE_CHECKING:
    from srmgap.streaming import Outcome

_MOST_AT_ONCE = 4  # pictures: each holds its own working memory
_LEAST_PROCESSES = 3  # with fewer processors, threads seldom wait for Python's lock


class Detector:
    """Judges pictures and video frames for signs of forgery.

    One detector serves any number of threads, and keeps working in a forked child.

    Args:
        model: An ONNX file written by srmgap, or "camera" for the shipped model that reads luma
            alone. The default is the shipped colour model.
        backend: What runs the network: "auto", or a name from docs/backends.md.
        engine: A file from `srmgap export`, for a GPU backend. The default is from the cache.
        threads: The most threads that srmgap keeps busy. The default is the processors, up to 8,
            and for a folder of pictures all of them.
        threshold: From 0 to 1, in place of the model's for pictures and for frames. It moves
            every check's threshold alike.
        ignore: What to leave out: boxes of left, top, right and bottom, a mask, or a mask's path.
        copy_move: The matcher's switch. True runs it on every frame and False on none. "auto"
            runs it on pictures, and on about one frame a second of video.
        roi: A box. Only what is inside is judged.
        switches: The other checks' switches, by name, such as `jpeg_history=False`.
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
        self.model = model if isinstance(model, Model) else Model.load(model)
        options = Options(usable_threads(threads), Path(engine) if engine else None)
        switches |= {} if copy_move == "auto" else {"copy_move": copy_move}
        with naming_what_is_missing("this detector"):
            coverage = Coverage(ignore, roi)
            self._judge = Judge(self.model, backend, options, coverage, threshold, switches)
        self._buffers, self._background = Buffers(self._judge.network), Background()
        self.threshold = self._judge.for_pictures.threshold
        self.frame_threshold = self._judge.for_frames.threshold
        # The slower checks leave processors idle. A cap is kept by judging one picture at a time.
        is_capped = threads is not None and threads < processors()
        most = _MOST_AT_ONCE if self._judge.slower and not is_capped else 1
        self.pictures_at_once = min(options.threads, most)
        # A GPU backend's memory and start are too costly to have in each of many processes.
        processes = usable_processes(threads) if self.backend.survives_fork else 0
        self.processes = processes if processes >= _LEAST_PROCESSES else 0

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def backend(self) -> Backend:
        return self._judge.network.backend

    def close(self) -> None:
        """Free the backend. The detector takes no more work."""
        self._background.close()
        with fork_guard:
            self._judge.network.close()

    @naming_what_is_missing("judging this picture")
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
        if is_array(image) or isinstance(image, tuple):
            return self.judge(self._buffers.frame_of(image, format, width, colour))
        if format is not None or width is not None:
            raise UsageError("format and width describe an array; shape raw bytes with numpy first")
        from srmgap.sources.pictures import decode

        return max(
            map(self.judge, decode(image)),
            key=lambda result: (result.tampered, result.inconclusive is not None, result.score),
        )

    @naming_what_is_missing("judging these pictures")
    def predict_batch(
        self,
        images: Sequence[Any],
        format: str | None = None,
        width: int | None = None,
        colour: str = DEFAULT_COLOUR,
    ) -> list[Result]:
        """Judge arrays of one size as `predict` would, in as few launches as the backend allows."""
        frames = [self._buffers.frame_of(image, format, width, colour) for image in images]
        return self._judge.judge_batch(frames)

    def stream(
        self,
        source: Any,
        every: int = 1,
        on_error: Callable[[str, InputError], None] | None = None,
        on_status: Callable[[Status], None] | None = None,
        stop: threading.Event | None = None,
        *,
        on_pass: Callable[[str, str], None] | None = None,
        on_alarm: Callable[[AlarmEvent], None] | None = None,
        on_end: Callable[[VideoEnd], None] | None = None,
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
            on_alarm: Is given each alarm's start and end, a lost camera's too.
            on_end: Is given each video's `VideoEnd`, which says whether it was judged whole.
            max_frames: End each source after this many results.
            format, width, colour: As for `predict`, for arrays and for raw frames in a pipe.
            size: Width and height, of raw frames in a pipe or to ask of a local camera.
            fps: Frames a second, likewise.
            wait: How many seconds a live source may take to give its first frame.
        """
        from srmgap import streaming

        events = self.events(
            source, every, stop, max_frames=max_frames, format=format, width=width, colour=colour,
            size=size, fps=fps, wait=wait,
        )  # fmt: skip
        listeners = streaming.Listeners(on_error, on_status, on_pass, on_alarm, on_end)
        return streaming.results_among(events, listeners)

    def events(
        self, source: Any, every: int = 1, stop: threading.Event | None = None, **options: Any
    ) -> Generator["Outcome", None, None]:
        """Like `stream`, but it also yields, in order, all that `stream` gives to callbacks.

        That is each `Result`, `AlarmEvent`, `VideoEnd`, `Status`, `Failure` and `PassedOver`.
        `options` are `stream`'s, from `max_frames` on.
        """
        from srmgap import streaming

        self._judge.network.ensure_usable()
        judging = streaming.Judging(self._judge, self.feed, self.pictures_at_once, self.processes)
        wanted = SourceOptions(every, **options)
        return streaming.outcomes(judging, source, wanted, stop or threading.Event())

    def feed(self, source: str | None = None, live: bool = True) -> Feed:
        """For a capture loop of your own: it judges one camera's frames as `stream` does.

        Args:
            source: A name for its results.
            live: False for a recording, whose frames may wait for the slower checks.
        """
        return Feed(self._judge, self._buffers, source, self._background if live else None)

    def lend_frame(self, height: int, width: int, format: str = "bgr") -> Pixels:
        """A buffer for a camera to fill, pinned on a GPU. `predict` knows its format, makes no
        copy of it, and runs the network alone on it.
        """
        return self._buffers.lend(height, width, format)

    def judge(self, frame: Frame) -> Result:
        """Judge one `Frame`, on its own."""
        return self._judge.judge(frame)
