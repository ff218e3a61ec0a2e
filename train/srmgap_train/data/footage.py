"""A few frames from all along a video, to train on."""

from collections.abc import Iterator
from contextlib import closing

from srmgap.frames.arrays import Mask, Pixels
from srmgap.frames.frame import Frame
from srmgap.sources.events import Failure
from srmgap.sources.files import read_file
from srmgap_train.data.datasets import Sample

MOST_FRAMES = 16  # of one video: neighbours are nearly the same picture


def sampled_frames(sample: Sample) -> list[tuple[Pixels, Mask | None]]:
    """Evenly spaced frames, with their masks. Of a forgery, only those that are forged."""
    kept: list[tuple[Pixels, Mask | None]] = []
    spacing, count = 1, 0
    with closing(sample.frame_masks()) as masks:
        for frame in _sound_frames(sample):
            number, seconds = frame.origin.frame or 0, frame.origin.time or 0.0
            mask = masks.at(number, seconds, (frame.height, frame.width))
            if sample.tampered and mask is not None and not mask.any():
                continue
            if count % spacing == 0:
                kept.append((frame.bgr().copy(), mask if sample.tampered else None))
            if len(kept) > MOST_FRAMES:  # its length is not known until it ends
                kept, spacing = kept[::2], 2 * spacing
            count += 1
    return kept


def frame_area(sample: Sample) -> int:
    return next((frame.height * frame.width for frame in _sound_frames(sample)), 0)


def _sound_frames(sample: Sample) -> Iterator[Frame]:
    for event in read_file(sample.path, str(sample.path), every=1):
        if isinstance(event, Failure):
            raise event.error
        if isinstance(event, Frame) and not event.origin.flaw:
            yield event
