"""Masks as data sets store them: which pixels are forged, or why that cannot be told."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from srmgap.errors import InputError
from srmgap.frames import kinds, pictures
from srmgap.frames.arrays import Mask
from srmgap.sources.decoding import open_container, video_streams
from srmgap.sources.pictures import MJPEG, identify_file

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP")
_DARK = 32  # of 255: what lossy coding can add to a black ground
_LEAST_GROUND = 0.05  # of a mask in colours: with less black, some colour must be its ground
_FLAT, _MOST_EDGES = 0.9, 0.15  # shares of a mask's pixels: in three tones, and beside an edge
_MOST_CLASSES = 32  # a mask with more levels than this was blurred, or saved with loss
_PLATEAU = np.ones((5, 5), np.uint8)  # a level is a class, not part of an edge, if it fills this
_BYTES_A_PIXEL = 0.1  # compressed, a mask takes less than this, and most photos more
_SCREENED = 20  # masks in a folder that are looked at before any work


class MaskMismatchError(InputError):
    """A mask does not fit its picture or video."""


def is_video(path: Path) -> bool:
    return identify_file(path) in (kinds.VIDEO, MJPEG)


def read(path: Path) -> Mask:
    """Whatever stands out from a black or transparent ground: white, colours or class numbers."""
    pixels, painted = _decode(path)
    is_columbias = pixels.ndim == 3 and "edgemask" in (path.parent.name, path.stem[-8:])
    if is_columbias:  # green is pasted on red
        return np.asarray(pixels[..., 1] > pixels[..., 0])
    marked = _marked(pixels, path)
    return marked if painted is None or marked.any() else painted


def fitted(mask: Mask, shape: tuple[int, ...], path: Path | None) -> Mask:
    if mask.shape != shape[:2]:
        raise MaskMismatchError(
            f"{path} is {mask.shape[1]}x{mask.shape[0]}, but its forgery is {shape[1]}x{shape[0]}"
        )
    return mask


def looks_like_one(path: Path) -> bool:
    """Whether a file is a few flat tones with few edges, as no photo or scanned page is."""
    with suppress(InputError, OSError, StopIteration):
        if is_video(path):
            with closing(_video_frames(path)) as frames:
                pixels = next(frames)[1]
        else:
            pixels = _decode(path)[0]
        level = _level(pixels)
        tones = np.sort(_shares(level).reshape(-1, _DARK).sum(axis=1))[::-1]
        edges = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, _PLATEAU) > 2
        return bool(tones[:3].sum() > _FLAT and edges.mean() < _MOST_EDGES)
    return False


def is_white_on_black(path: Path) -> bool:
    """A stricter test than `looks_like_one`, for a picture whose name gives no hint."""
    with suppress(InputError, OSError), _opened(path) as image:
        # Decoding every photo would be slow. Uncompressed, a gray mask takes a byte a pixel.
        weight = path.stat().st_size / (image.width * image.height)
        if min(weight, abs(weight - 1)) < _BYTES_A_PIXEL:
            image.draft("L", (1, 1))
            tones = np.array(image.convert("L").histogram()) / (image.width * image.height)
            black, white = tones[:_DARK].sum(), tones[-_DARK:].sum()
            return 0 < white < black and black + white > 0.95 and looks_like_one(path)
    return False


def refuse_unclear(paths: Sequence[Path]) -> None:
    """Stop at a folder of masks that would be misread. Forgeries are rarely most of a picture."""
    areas, rims = {}, []
    for path in paths[:: 1 + len(paths) // _SCREENED]:
        try:
            mask = _first_marked(path)[1] if is_video(path) else read(path)
        except _NoGroundError:
            raise
        except (InputError, OSError):
            continue  # it is named when it is read
        if not mask.all():
            areas[path] = np.count_nonzero(mask) / mask.size
            rims.append(np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]].mean())
    if areas and np.mean(list(areas.values())) > 0.5 and np.mean(rims) > 0.6:
        raise InputError(
            f"the masks look inverted, as {max(areas, key=areas.__getitem__)} does: "
            "they must be bright where forged, and black elsewhere"
        )


class FrameMasks:
    """A video's forged pixels, frame after frame.

    Attributes:
        start: The seconds at which the forgery begins; infinity for a genuine video.
    """

    def __init__(self, path: Path | None, start: float | None) -> None:
        """With no `start`, it is a mask video's first marked frame, or else the first frame."""
        self._path, self._number = path, -1
        self._frames = _video_frames(path) if path and is_video(path) else None
        self._mask = read(path) if path and not self._frames else None
        if start is None:
            start = _first_marked(path)[0] if path and self._frames else 0.0
        self.start = start

    def has_begun(self, seconds: float) -> bool:
        return seconds >= self.start - 2e-3  # Matroska rounds times to milliseconds

    def at(self, number: int, seconds: float, shape: tuple[int, ...]) -> Mask | None:
        """None where the frame is forged but no mask says where. Ask for frames in order."""
        if not self.has_begun(seconds):
            return np.zeros(shape[:2], bool)
        while self._frames and self._number < number:
            frame = next(self._frames, None)
            if frame is None:
                raise MaskMismatchError(f"{self._path} has fewer frames than its forgery")
            self._number, self._mask = self._number + 1, _bright(frame[1])
        return None if self._mask is None else fitted(self._mask, shape, self._path)

    def close(self) -> None:
        if self._frames:
            self._frames.close()


class _NoGroundError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is in colours with no black ground, such as red and green, so which of them "
            "is forged is not known. Make the masks bright where forged, and black elsewhere"
        )


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with pictures.explained(), Image.open(path, formats=_FORMATS) as image:
            yield image
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _decode(path: Path) -> tuple[np.ndarray, Mask | None]:
    """Gray or RGB bytes, black where transparent; and the painted part, if some is transparent."""
    with _opened(path) as opened:
        image = ImageOps.exif_transpose(opened) or opened
        if image.mode.startswith(("I", "F")):
            deep = np.asarray(image, np.float32).clip(0)
            image = Image.fromarray(np.ceil(deep * (255 / (deep.max() or 1))).astype(np.uint8))
        if not image.has_transparency_data:
            return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB")), None
        rgba = np.asarray(image.convert("RGBA"))
    painted = rgba[..., 3] > 127
    return rgba[..., :3] * painted[..., None], None if painted.all() else painted


def _level(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    return np.asarray(np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]))


def _shares(level: np.ndarray) -> np.ndarray:
    """Of the pixels, at each of the 256 levels."""
    return np.asarray(cv2.calcHist([level], [0], None, [256], [0, 256]).ravel() / level.size)


def _marked(pixels: np.ndarray, path: Path) -> Mask:
    """Half-way from the ground to the faintest class, which also splits a blurred edge evenly."""
    level = _level(pixels)
    shares = _shares(level)
    has_no_ground = shares[:_DARK].sum() < _LEAST_GROUND
    if has_no_ground and pixels.ndim == 3 and np.ptp(pixels, axis=2).max() > 2 * _DARK:
        raise _NoGroundError(path)
    levels = np.flatnonzero(shares).tolist()
    if len(levels) <= 2:
        return np.asarray(level > (levels[0] if len(levels) == 2 else 0))
    ground = levels[0] + (_DARK if len(levels) > _MOST_CLASSES else 0)
    is_flat = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, _PLATEAU) == 0
    faintest = level[is_flat & (level > ground)].min(initial=levels[-1])
    return np.asarray(level > (int(faintest) + levels[0]) // 2)


def _bright(frame: np.ndarray) -> Mask:
    """By a fixed level: a mask video's empty frames hold nothing to take a level from."""
    return np.asarray(_level(frame) > 3 * _DARK)


def _first_marked(path: Path) -> tuple[float, Mask]:
    with closing(_video_frames(path)) as frames:
        for seconds, frame in frames:
            if (mask := _bright(frame)).any():
                return seconds, mask
    raise MaskMismatchError(f"{path} marks nothing: a mask video must be bright where forged")


def _video_frames(path: Path) -> Generator[tuple[float, np.ndarray], None, None]:
    """Each frame's seconds and RGB bytes."""
    try:
        with open_container(f"file:{path}", {}) as container:
            stream, first = video_streams(container)[0], None
            for number, frame in enumerate(container.decode(stream)):
                seconds = frame.time
                if seconds is None:
                    seconds = number / float(stream.guessed_rate or 25)
                first = seconds if first is None else first
                yield seconds - first, frame.to_ndarray(format="rgb24")
    except av.FFmpegError as error:
        raise InputError(f"{path}: damaged or cut off ({error.strerror})") from error
