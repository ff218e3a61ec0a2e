"""Judging frames needs neither OpenCV nor PyAV. tests/project/test_install.py installs it so."""

import pytest

from srmgap.backends.cpu.backend import LIBRARY
from support.models import random_model
from support.pictures import python

EVERY_FORMAT = """if True:
    import sys, numpy, srmgap
    from srmgap.frames.formats import COLOURS, FORMATS
    sampled = dict.fromkeys(("copy_move", "jpeg_history", "wiped"), False)
    with srmgap.Detector(sys.argv[1], "cpu", **sampled) as detector:
        for format in FORMATS:
            frame, feed = detector.lend_frame(64, 96, format), detector.feed()
            frame[:] = numpy.random.default_rng(0).integers(0, 256, frame.shape)
            for colour in COLOURS:
                alone = detector.predict(frame, colour=colour)
                for record in (alone.to_dict(), feed.predict(frame.copy(), format).to_dict()):
                    assert record["regions"] or record["near_miss"] or record["inconclusive"]
    print(*sys.modules)"""


@pytest.mark.skipif(not LIBRARY.exists(), reason="the kernels are not built")
@pytest.mark.parametrize("channels", [1, 3])
def test_no_frame_imports_opencv_or_pyav(channels):
    random_model(0, channels).save("mine.onnx")
    imported = set(python(EVERY_FORMAT, "mine.onnx").split())
    assert "numpy" in imported and not imported & {"cv2", "av"}
