"""A routine gives the same answer as Python and as C, and the answer that a library gives."""

import cv2
import numpy as np
import pytest

from srmgap.checks.quality import Look
from srmgap.checks.seams import seam_regions
from srmgap.frames.coverage import Coverage
from srmgap.frames.frame import Frame
from srmgap.model.scoring import Scoring
from srmgap.routines import compiled
from srmgap.routines.scoring import evidence
from srmgap.routines.seams import _SPREAD
from support.pictures import photo


@pytest.fixture(params=["compiled", "interpreted"], autouse=True)
def form(request, monkeypatch):
    if request.param == "interpreted":
        monkeypatch.setattr(compiled, "library", lambda: None)
    elif not compiled.library():
        pytest.skip("the library is not built")


@pytest.mark.parametrize("peaks", [0, 1, 4, 5000])
def test_evidence_is_the_mean_of_the_hottest_cells_that_count(peaks):
    logits = np.random.default_rng(peaks).normal(size=3000).astype(np.float32)
    logits[::3] = -np.inf
    expected = np.sort(logits)[1000:][-peaks:].mean() - 0.5 * np.log(2000 / 1024)
    found = evidence(logits, logits.size, peaks, 0.5, np.empty_like(logits))
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_regions_are_the_hulls_of_connected_warm_cells(seed):
    logits = np.random.default_rng(seed).normal(-4, 5, (17, 23)).astype(np.float32)
    logits[3:6] = -np.inf
    warm = (logits >= 7 - _SPREAD).astype(np.uint8)
    labels = cv2.connectedComponents(cv2.dilate(warm, np.ones((2, 2), np.uint8)))[1] * warm
    expected = []
    for label in np.unique(labels[logits >= 7]):
        pixels = cv2.findNonZero(np.kron(labels == label, np.ones((16, 16), np.uint8)))
        expected.append(sorted(cv2.convexHull(pixels).reshape(-1, 2).tolist()))
    regions = seam_regions(logits, Scoring(4, 0), 7, (23 * 16, 17 * 16))
    assert len(expected) > 1
    assert sorted(sorted(region.outline.tolist()) for region in regions) == sorted(expected)


def test_a_mask_leaves_out_the_cells_near_it():
    mask = np.zeros((130, 200), bool)
    mask[129, 199] = mask[0, 80] = True
    expected = np.ones((9, 13), bool)
    expected[6:, 10:] = expected[:3, 3:8] = False
    np.testing.assert_array_equal(Coverage(mask, None).of(130, 200).cells, expected)


def test_blindness_is_judged_on_what_is_not_ignored():
    def reason(pixels, ignore=None):
        return Look(Frame((pixels,)), Coverage(ignore, None).of(96, 160)).reason()

    sharp, half = photo(96, 160), photo(96, 160)
    half[:, 48:] = 90
    assert [reason(sharp), reason(half), reason(half, (0, 0, 48, 96))] == [None, None, "blank"]
    assert reason(sharp | 252) == "saturated"
    assert reason(cv2.GaussianBlur(sharp, (0, 0), 6)) == "blurred"
