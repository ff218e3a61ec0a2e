import io
import itertools

import cv2
import numpy as np
import pytest
from PIL import Image

from srmgap import Detector
from support.pictures import CAT, COPY_MOVED, GENUINE, as_pil, jpeg, without_history

CENTRE, RADIUS = (330, 200), 60
CIRCLE = cv2.circle(np.zeros((400, 600), np.uint8), CENTRE, RADIUS, 1, -1) > 0


def pasted(host, donor):
    return np.where(CIRCLE[..., None], donor, host)


@pytest.fixture(scope="module")
def found():
    with Detector(copy_move=False) as detector:

        def mask_of(pixels):
            mask = np.zeros(pixels.shape[:2], np.uint8)
            for region in detector.predict(pixels).regions:
                if region.kind == "jpeg-history":
                    cv2.fillPoly(mask, [region.outline], 1)
            return mask > 0

        yield mask_of


def overlap(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


@pytest.mark.parametrize("last_save", [None, 100, 95, 90])
def test_a_region_that_lacks_the_pictures_history(found, last_save):
    forged = pasted(jpeg(without_history(GENUINE), 70), without_history(CAT))
    assert overlap(found(jpeg(forged, last_save) if last_save else forged), CIRCLE) > 0.7


@pytest.mark.parametrize("last_save", [None, 95])
@pytest.mark.parametrize("crop", [(3, 0), (5, 2)])
def test_at_any_grid_origin(found, crop, last_save):
    forged = pasted(jpeg(without_history(GENUINE), 70), without_history(CAT))[crop[0] :, crop[1] :]
    mask = found(jpeg(forged, last_save) if last_save else forged)
    assert overlap(mask, CIRCLE[crop[0] :, crop[1] :]) > 0.7


def test_a_region_with_a_history_of_its_own(found):
    forged, truth = without_history(GENUINE), np.zeros((400, 600), bool)
    forged[101:271, 203:393], truth[101:271, 203:393] = (
        jpeg(without_history(CAT), 70)[96:266, 200:390],
        True,
    )
    assert overlap(found(forged), truth) > 0.7


def test_regions_follow_an_edit_that_is_not_convex(found):
    hook = np.zeros((400, 600), bool)
    hook[80:320, 100:160] = hook[80:140, 100:400] = True
    forged = np.where(hook[..., None], without_history(CAT), jpeg(without_history(GENUINE), 70))
    assert overlap(found(forged), hook) > 0.75


def toned(pixels, gamma):
    return (255 * (pixels / 255) ** gamma).round().astype(np.uint8)


def screenshot(pixels):
    page = np.full((700, 1100, 3), 240, np.uint8)
    page[51:451, 29:629] = pixels
    for top in range(60, 680, 20):
        cv2.putText(page, "words beside a photo, and more", (680, top), 0, 0.6, (60,) * 3, 1, 16)
    return page


INNOCENT = {
    "as saved": lambda p: p,
    "saved again": lambda p: jpeg(p, 92),
    "saved twice more": lambda p: jpeg(jpeg(p, 85), 95),
    "cropped": lambda p: jpeg(p[3:, 6:], 95),
    "turned": lambda p: np.rot90(p[:-3, :-5]),
    "lighter": lambda p: toned(p, 0.8),
    "darker": lambda p: toned(p, 1.25),
    "clipped": lambda p: jpeg(cv2.add(p, (90,) * 4), 70),
    "screenshot": screenshot,
}


@pytest.mark.parametrize("change", INNOCENT)
def test_it_holds_its_fire(found, change):
    for path in (GENUINE, CAT):
        assert not found(INNOCENT[change](jpeg(without_history(path), 70))).any()


def gained(pixels, gain):
    return (pixels * gain).round().clip(0, 255).astype(np.uint8)


def vignetted(pixels):
    y, x = np.ogrid[-1:1:400j, -1:1:600j]
    return gained(pixels, 1 - 0.25 * (x * x + y * y)[..., None])


def with_contrast(pixels):
    level = pixels / 255
    return gained(level * level * (3 - 2 * level), 255)


@pytest.mark.parametrize("change", [vignetted, with_contrast])
def test_a_change_to_the_whole_picture_is_no_edit(found, change):
    for path, quality in itertools.product((GENUINE, CAT, COPY_MOVED), (60, 75, 85)):
        assert not found(jpeg(change(jpeg(without_history(path), quality)), 97)).any()


def test_an_edit_is_still_found_under_a_slight_change_to_the_whole_picture(found):
    forged = pasted(jpeg(without_history(GENUINE), 60), without_history(CAT))
    assert overlap(found(gained(forged, 0.93)), CIRCLE) > 0.6


@pytest.mark.parametrize("kind", ["AVIF", "GIF"])
def test_a_genuine_photo_in_another_lossy_format(found, kind):
    content = io.BytesIO()
    Image.open(CAT).save(content, kind)
    assert not found(np.array(Image.open(content).convert("RGB"))[..., ::-1]).any()


def test_a_blown_out_part_is_no_edit(found):
    glitter = np.random.default_rng(0).normal(245, 40, (400, 600, 1)).clip(0, 255).astype(np.uint8)
    assert not found(jpeg(pasted(without_history(GENUINE), glitter), 70)).any()


def test_what_is_ignored_is_not_found():
    forged = pasted(jpeg(without_history(GENUINE), 70), without_history(CAT))
    with Detector(ignore=CIRCLE, copy_move=False) as detector:
        assert detector.predict(forged).scores["jpeg_history"] < detector.threshold


@pytest.mark.parametrize("shape", [(32, 32), (33, 4000), (3000, 39)])
def test_odd_shapes(found, shape):
    assert not found(
        jpeg(np.random.default_rng(0).integers(60, 200, (*shape, 3), np.uint8), 70)
    ).any()


def test_a_palette_after_a_jpeg_is_not_allowed_a_jpegs_own_speckle():
    """Were the JPEG taken for the last save, the palette's specks would pass for an edit."""
    photo = np.array(Image.open(CAT).resize((430, 287)))[..., ::-1]
    as_pil(jpeg(photo, 85)).save(content := io.BytesIO(), "GIF")
    with Detector(copy_move=False) as detector:
        assert detector.predict(content.getvalue()).scores["jpeg_history"] < 0.5
