"""What a one-channel network is given."""

import numpy as np
import pytest

from srmgap.backends.encodings import encoded, encodings
from srmgap.frames.formats import DEFAULT_COLOUR, FORMATS, YUV_FORMATS
from srmgap.frames.frame import Frame
from support.pictures import photo

OPAQUE = tuple(format for format in FORMATS if not format.endswith("a"))


@pytest.mark.parametrize("encoding", encodings(OPAQUE), ids=str)
def test_luma_follows_the_rule_and_yuv_is_not_copied(encoding):
    frame, meant = encoded(photo(53, 75)[..., 1], encoding)
    (plane,) = frame.as_gray().planes
    np.testing.assert_array_equal(plane, meant[..., None])
    assert np.shares_memory(plane, frame.planes[0]) == (frame.format in ("gray", *YUV_FORMATS))


@pytest.mark.parametrize("encoding", encodings(OPAQUE, (DEFAULT_COLOUR,)), ids=str)
def test_an_encoded_frame_means_what_opencv_makes_of_it(encoding):
    frame, meant = encoded(photo(53, 75), encoding)
    np.testing.assert_array_equal(frame.bgr(), meant)


def test_what_lies_under_transparent_pixels_is_not_read():
    pixels = np.dstack([photo(32, 32), np.zeros((32, 32), np.uint8)])
    assert (Frame.of_arrays([pixels]).as_gray().planes[0] == 255).all()
