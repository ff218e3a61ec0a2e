"""Learning from each batch several times, mirrored: a patch costs more to make than to use."""

from collections.abc import Iterator

from torch import Tensor

Batch = list[Tensor]  # frames, cell labels and patch labels
_MIRRORS = ((), (2,), (1,), (1, 2))  # the axes that each use flips
_GAP = 50  # batches between two uses of one, by when the optimiser's momentum has forgotten it


def needed(steps: range, times: int) -> range:
    """The numbers of the batches that these steps learn from."""
    return range(max(steps.start // times - (times - 1) * _GAP, 0), (steps.stop - 1) // times + 1)


def batches(made: Iterator[Batch], steps: range, times: int) -> Iterator[Batch]:
    """One for each step, from the `needed` ones. It depends on the step alone, so a run resumes."""
    held: dict[int, Batch] = {}
    following = needed(steps, times).start
    for step in steps:
        newest, use = divmod(step, times)
        while following <= newest:
            held[following] = next(made)
            held.pop(following - (times - 1) * _GAP - 1, None)
            following += 1
        earlier = newest - use * _GAP
        frames, cells, tampered = held[earlier if earlier >= 0 else newest]
        axes = _MIRRORS[use % len(_MIRRORS)]
        yield [frames.flip(axes), cells.flip(axes), tampered]
