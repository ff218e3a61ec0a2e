import shutil
import subprocess

import cv2
import numpy as np
import pytest

from srmgap import Detector
from srmgap.frames.pictures import read_picture
from support.pictures import CAT, GENUINE, write_video

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
BOX = 130, 90, 300, 210


def recorded(picture, filters):
    write_video("in.mp4", [picture] * 10)
    command = f"ffmpeg -v error -y -i in.mp4 -vf {filters} -c:v libx264 -crf 23 out.mp4"
    subprocess.run(command.split(), check=True)
    return "out.mp4"


def judged(video, **options):
    with Detector(copy_move=False, jpeg_history=False, **options) as detector:
        return list(detector.stream(video))[-1]


@pytest.mark.parametrize("zoom", [1, 3])
def test_a_removal_from_the_first_frame_is_found_and_boxed(zoom):
    left, top, right, bottom = box = np.multiply(BOX, zoom)
    picture = cv2.resize(read_picture(CAT)[:288, :448], None, fx=zoom, fy=zoom)
    video = recorded(picture, f"delogo={left}:{top}:{right - left}:{bottom - top}")
    result = judged(video)
    (region,) = [region for region in result.regions if region.kind == "removal"]
    assert "wiped" in result.fired and np.abs(np.subtract(region.box, box)).max() <= 8 * zoom
    assert "wiped" not in judged(video, ignore=[tuple(box)]).fired


def curtain():
    picture = read_picture(CAT)[:288, :448].copy()
    picture[90:210, 130:300] = picture[90, 130:300]
    return picture


@pytest.mark.parametrize(
    "scene", [curtain, lambda: read_picture(GENUINE)[:288, :448], lambda: curtain()[:40, :64]]
)
def test_streaks_in_one_direction_and_plain_scenes_are_no_removal(scene):
    assert "wiped" not in judged(recorded(np.ascontiguousarray(scene()), "null")).fired
