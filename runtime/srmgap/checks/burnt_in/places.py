"""Where a camera draws, and how large. Nothing elsewhere, or larger, is taken for its own."""

from srmgap.frames.coverage import Box

THICKEST = 0.2  # of the frame's shorter side: a logo, or a line of text with its backing
_BAND = 0.25  # of the height, at the top and at the bottom: room for a margin and three lines
_MARGIN = 0.12  # of the width: how far from the left or the right a line may begin
_TEXT_SHAPE = 2.5  # times as wide as high
_LONGEST_AT_SIDE = 0.7  # of the width: a longer line lies across the middle, not along the edge
_FURTHEST_IN = 0.45  # of the width: a hot spot further in is not looked into


def borders(width: int, height: int) -> list[Box]:
    """Whatever a camera draws reaches into one of these."""
    side, band = round(2 * _MARGIN * width), round(_BAND * height)
    top, bottom = (0, 0, width, band), (0, height - band, width, height)
    return [top, bottom, (0, 0, side, height), (width - side, 0, width, height)]


def is_along_edge(box: Box, width: int, height: int) -> bool:
    left, top, right, bottom = box
    is_thin = bottom - top <= THICKEST * min(width, height)
    in_band = bottom <= _BAND * height or top >= (1 - _BAND) * height
    at_side = (
        min(left, width - right) <= _MARGIN * width and right - left < _LONGEST_AT_SIDE * width
    )
    return is_thin and (in_band or at_side)


def is_stamp(box: Box, width: int, height: int) -> bool:
    """Whether it has the place and the shape of a line of text, or of a logo."""
    across, down = box[2] - box[0], box[3] - box[1]
    has_shape = across > _TEXT_SHAPE * down or across <= THICKEST * min(width, height)
    return has_shape and is_along_edge(box, width, height)


def may_be_drawn(spot: Box, width: int, height: int) -> bool:
    """Whether a hot spot could lie on a camera's own drawing. A side's line may reach far in."""
    left, top, right, bottom = spot
    in_band = top < _BAND * height or bottom > (1 - _BAND) * height
    return in_band or min(left, width - right) < _FURTHEST_IN * width


def shared_area(first: Box, second: Box) -> int:
    across, down = (min(first[n + 2], second[n + 2]) - max(first[n], second[n]) for n in (0, 1))
    return max(across, 0) * max(down, 0)
