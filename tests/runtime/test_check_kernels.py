"""The matcher's and the JPEG history's kernels, against plain numpy and OpenCV."""

import json
import os

import cv2
import numpy as np
import pytest

from srmgap.backends.cpu.backend import instruction_sets
from srmgap.checks.copy_move.keypoints import find_keypoints
from srmgap.checks.copy_move.motions import Motion, find_motions
from srmgap.checks.copy_move.overlap import Detail
from srmgap.checks.copy_move.pairs import Pairs, closest_twins, runners_up
from srmgap.checks.copy_move.planes import Blur, as_plane
from srmgap.checks.copy_move.reduction import reduced
from srmgap.checks.jpeg_history import blocks, grids
from srmgap.checks.kernels import layout
from support.pictures import COPY_MOVED, SAMPLES, photo, python


def gray(height, width):
    return cv2.cvtColor(photo(height, width), cv2.COLOR_BGR2GRAY)


@pytest.mark.parametrize(("reach", "shape"), [(1, (14, 14)), (2, (40, 131)), (6, (9, 70))])
def test_the_blur_is_opencvs(reach, shape):
    plane = as_plane(gray(*shape))
    expected = cv2.GaussianBlur(plane, (2 * reach + 1,) * 2, 1.5)
    np.testing.assert_allclose(Blur(reach, 1.5).of(plane), expected, atol=1e-3)


@pytest.mark.parametrize("zoom", [1.01, 1.83, 2, 4.47, 40])
def test_the_reduction_is_opencvs(zoom):
    pixels = photo(101, 150)[:, ::-1]
    small = reduced(pixels, zoom)
    expected = cv2.resize(pixels, small.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(small, expected).max() <= 1


@pytest.mark.parametrize("width", [48, 203])
def test_the_dct_is_jpegs_on_every_grid(width):
    picture = gray(48, width)
    levels, busyness = blocks.transform(picture, (3, 5))
    for row, column in np.ndindex(busyness.shape):
        block = picture[3 + 8 * row :, 5 + 8 * column :][:8, :8].astype(np.float32)
        expected = (2 * abs(cv2.dct(block))).clip(0, 255)[tuple(np.transpose(layout.FREQUENCIES))]
        assert abs(levels[:, row, column] - expected).max() < 0.51
    assert (busyness == (levels >= 4).sum(0)).all()
    counts = grids.histograms_on_every_grid(picture, np.array([8 * width + 16]))
    assert (counts[3, 5].argmax(1) == levels[:5, 1, 2]).all() and (counts.sum(3) == 1).all()


@pytest.mark.parametrize(("level", "clips"), [(2, True), (3, False), (252, False), (253, True)])
def test_one_channel_of_one_pixel_clips_its_block(level, clips):
    pixels = np.full((33, 45, 3), 100, np.uint8)
    pixels[16, 41, 2] = level
    assert np.argwhere(~blocks.unclipped(pixels, (1, 2))).tolist() == [[1, 4]] * clips


def test_loudness_is_the_highest_frequencys_at_each_offset():
    picture = gray(130, 200)
    tiled, taps = picture[:128, :192].astype(np.float32), 4 * np.float32([layout.BASIS[-1]])

    def along_rows(rows):
        highest = abs(cv2.filter2D(rows[::2].copy(), -1, taps, anchor=(0, 0))).round().clip(0, 255)
        return np.log1p(highest).reshape(len(rows) // 64, 32, -1, 8, 8).sum((1, 3))

    expected = along_rows(tiled), along_rows(tiled.T).swapaxes(0, 1)
    np.testing.assert_allclose(grids.loudness(picture), expected, atol=1)


@pytest.mark.parametrize("size", [(50, 70), (300, 400)])
def test_the_closest_twins_are_those_of_the_whole_table(size):
    points = find_keypoints(gray(*size), None)
    table = points.table[:, : points.count]
    odd, even = np.split(table[layout.DESCRIPTOR :], [len(layout.ODD)])
    is_near = (abs(table[:2, None] - table[:2, :, None]) < layout.LEAST_SHIFT).all(0)
    whole = np.where(is_near, 2, np.sqrt((2 - 2 * (even.T @ even + abs(odd.T @ odd))).clip(0)))
    rows, twins, distances = closest_twins(points, 400)
    np.testing.assert_allclose(np.sort(distances), np.sort(whole.min(1))[:400], atol=2e-3)
    np.testing.assert_allclose(distances, whole[rows, twins], atol=2e-3)
    others = np.where(is_near[twins], 2, whole[rows]).min(1)
    np.testing.assert_allclose(runners_up(points, rows, twins), others, atol=2e-3)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_motion_is_found_among_stray_pairs(mirrored):
    rng, rotation, shift = np.random.default_rng(0), 1.1 * np.exp(0.6j), 200 + 30j
    here, there = rng.uniform(0, 150, (2, 60, 2)) @ (1, 1j)
    there[20:] = rotation * (here.conj() if mirrored else here)[20:] + shift
    rough = rotation * np.exp(1j * rng.normal(0, 0.05, 60))
    first, *rest = find_motions(Pairs(here, there, rough, np.full(60, mirrored), here, np.ones(60)))
    carried = (1, 1j) @ first.matrix @ (here.real, here.imag, np.ones(60))
    assert abs(carried - there)[20:].max() < 0.1 and len(first.anchors) == 40
    assert max(len(motion.anchors) for motion in rest) < 4


def test_a_rough_motion_is_aligned_on_the_detail():
    picture = cv2.GaussianBlur(np.random.default_rng(0).normal(128, 50, (100, 200)), (0, 0), 1.2)
    picture[20:80, 120:180] = picture[30:90, 10:70]
    picture = picture.astype(np.uint8)
    detail = Detail(picture, cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR))
    found = detail.overlap(Motion(np.float32([[1.02, 0, 110.2], [0.02, 1, -11.6]]), {(40, 60)}))
    assert abs(found.twin_outline - found.outline - (110, -10)).max() < 0.2
    assert found.likeness > 3 and 2000 < found.area < 3600


EVIDENCE = """
import json, sys
from pathlib import Path
from srmgap import Detector
from srmgap.checks.kernels import library
library.FOLDER = Path(sys.argv[1] or library.FOLDER)
with Detector() as detector:
    found = [detector.predict(path).findings for path in sys.argv[2:]]
print(json.dumps([found[0]["copy_move"].evidence, found[1]["jpeg_history"].evidence]))
"""


def evidence(folder="", **environment):
    files = COPY_MOVED, SAMPLES / "retouched-cat.jpg"
    return json.loads(python(EVIDENCE, folder, *files, env=os.environ | environment))


@pytest.fixture(scope="module")
def usual():
    found = evidence()
    assert min(found) > 3
    return pytest.approx(found, abs=0.05)


@pytest.mark.parametrize("name", instruction_sets()[1:])
def test_every_instruction_set_finds_the_same(usual, name):
    assert evidence(SRMGAP_ISA=name) == usual


def test_with_no_library_the_kernels_are_compiled_once_and_cached(usual, tmp_path):
    pytest.importorskip("llvmlite")
    from srmgap_export.checks.build import write_portable

    write_portable(tmp_path / layout.PORTABLE_TEXT)
    assert evidence(tmp_path, XDG_CACHE_HOME=str(tmp_path)) == usual
    (cached,) = tmp_path.glob("srmgap/checks-*")
    written = cached.stat().st_mtime_ns
    assert evidence(tmp_path, XDG_CACHE_HOME=str(tmp_path)) == usual
    assert cached.stat().st_mtime_ns == written
