"""What cameras, codecs and editors do to any picture, forged or not."""

import functools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from srmgap.frames.arrays import Floats
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.data.synthesis.encoders import h264

Picture = NDArray[Any]  # uint8 BGR, in the loose type that OpenCV returns
LEVELS = np.arange(256.0)[:, None]
_EDITORS_FILTERS = (
    *[Image.Resampling.LANCZOS, Image.Resampling.BICUBIC] * 2,
    Image.Resampling.BILINEAR,
)


def jpeg(picture: Picture, quality: int, full_chroma: bool = False) -> Picture:
    sampling = (
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
        if full_chroma
        else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    )
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture, options)[1], cv2.IMREAD_COLOR))


def moment_before(picture: Picture, dice: Dice) -> Picture:
    """An earlier frame, in which part of the scene stood elsewhere."""
    height, width = picture.shape[:2]
    motion: Picture = cv2.getRotationMatrix2D((width / 2, height / 2), dice.between(-6, 6), 1)
    motion[:, 2] += dice.rng.normal(0, dice.scale(0.5, 12), 2)
    moved = cv2.warpAffine(picture, motion, (width, height), borderMode=cv2.BORDER_REFLECT)
    share = cv2.resize(dice.rng.uniform(-1, 2, (3, 3)).astype(np.float32), (width, height))
    return cv2.blendLinear(moved, picture, share.clip(0, 1), 1 - share.clip(0, 1))


def resample(picture: Picture, width: int, height: int, kernel: Image.Resampling) -> Picture:
    """As editors and messengers resize: the kernel widens with the reduction, unlike OpenCV's."""
    return np.array(Image.fromarray(picture).resize((width, height), kernel))


def resize(picture: Picture, width: int, height: int, dice: Dice) -> Picture:
    if dice.chance(0.6):
        return resample(picture, width, height, dice.pick(_EDITORS_FILTERS))
    mild = picture.shape[1] < 1.7 * width  # beyond that, plain interpolation only aliases
    if not mild and dice.chance(0.14):  # as many programs do all the same
        method = dice.pick((cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC))
    elif mild and dice.chance(0.6):
        method = dice.pick((cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_CUBIC))
    else:
        method = cv2.INTER_AREA if picture.shape[1] > width else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)


def reorient(picture: Picture, orientation: int) -> Picture:
    """One of the eight orientations, numbered 0 to 7."""
    turned = cv2.transpose(picture) if orientation & 4 else picture
    return (
        cv2.flip(turned, orientation % 4 - 2) if orientation % 4 else np.ascontiguousarray(turned)
    )


def blur(picture: Picture, sigma: float) -> Picture:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def sharpen(picture: Picture, dice: Dice) -> Picture:
    amount = dice.scale(0.2, 1.5)
    return cv2.addWeighted(picture, 1 + amount, blur(picture, dice.between(0.5, 1.3)), -amount, 0)


def denoise(picture: Picture, dice: Dice) -> Picture:
    """As a phone does: flat areas are smoothed, and edges stay hard."""
    return cv2.bilateralFilter(picture, 5, dice.scale(15, 70), 2)


def regrade(picture: Picture, dice: Dice) -> Picture:
    """Another exposure, contrast and white balance."""
    levels = (LEVELS / 255) ** dice.scale(0.7, 1.4)
    gains = dice.scale(0.7, 1.25) * dice.rng.uniform(0.9, 1.1, 3)
    return remap(picture, 255 * levels * gains + dice.between(-12, 20))


def saturate(picture: Picture, gain: float) -> Picture:
    return cv2.transform(picture, gain * np.eye(3) + (1 - gain) / 3)


def remap(picture: Picture, table: NDArray[Any]) -> Picture:
    """Apply a 256 x 3 table, computed from LEVELS."""
    return cv2.LUT(picture, table.clip(0, 255).round().astype(np.uint8)[None])


def add_noise(picture: Picture, dice: Dice, sigma: float) -> Picture:
    """Sensor noise: white, or smeared as demosaicing leaves it; in colour or in brightness."""
    height, width = picture.shape[:2]
    field = _noise_field(max(256, 1 << max(height, width).bit_length()), dice.integer(0, 3))
    top, left = dice.integer(0, len(field) - height), dice.integer(0, len(field) - width)
    noise = field[top : top + height, left : left + width]
    return cv2.addWeighted(picture, 1, noise, sigma, 0, dtype=cv2.CV_8U)


@functools.cache
def _noise_field(side: int, kind: int) -> Floats:
    field = np.random.default_rng(kind).standard_normal((side, side, 3), np.float32)
    if kind & 1:
        field = field[..., :1] + 0.3 * field
    if kind & 2:
        field = blur(field, 0.7)
    return np.asarray(field / field.std(), np.float32)


def with_palette(picture: Picture, dice: Dice) -> Picture:
    """As part of a GIF, which has only some of the whole picture's 256 colours."""
    image = Image.fromarray(np.ascontiguousarray(picture))
    reduced = image.quantize(round(dice.scale(10, 128)))
    if dice.chance(0.4):  # Pillow dithers only onto a palette that it is given
        reduced = image.quantize(palette=reduced)
    return np.array(reduced.convert("RGB"))


def compress(picture: Picture, dice: Dice) -> Picture:
    """A last save: mostly JPEG, sometimes video, sometimes lossless."""
    draw = dice.between(0, 1)
    if draw < 0.18:
        return picture
    if draw < 0.32:
        earlier = [moment_before(picture, dice)] if dice.chance(0.65) else []
        return h264([*earlier, picture], dice.integer(16, 36))
    quality = dice.integer(72, 98) if dice.chance(0.85) else dice.integer(45, 72)
    if dice.chance(0.85):
        return jpeg(picture, quality, full_chroma=dice.chance(0.3))
    top, left = dice.integer(0, 7), dice.integer(0, 7)  # cropped since, so the block grid has moved
    shifted = cv2.copyMakeBorder(picture, top, 0, left, 0, cv2.BORDER_REFLECT)
    return jpeg(shifted, quality)[top:, left:]


def add_border(picture: Picture, mask: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """A frame line or letterbox bars. They are not forgery, and they hide any under them."""
    picture, mask = picture.copy(), mask.copy()
    colour = dice.pick((0, 0, 0, 16, 255, 255, dice.integer(0, 255)))
    for turns in {dice.integer(0, 3) for _ in range(dice.integer(1, 2))}:
        thickness = round(dice.scale(1, min(mask.shape) * 0.6))
        np.rot90(picture, turns)[:thickness] = colour
        np.rot90(mask, turns)[:thickness] = 0
    return picture, mask


def straighten(picture: Picture, mask: Picture, dice: Dice) -> tuple[Picture, Picture]:
    """The edge of a photo that was rotated a little, with its corners filled. It is no forgery."""
    side = len(picture)
    rotation = cv2.getRotationMatrix2D((side / 2, side / 2), dice.scale(0.5, 15), 1)
    # Its top edge crosses the square, and sometimes its corner is in view.
    rotation[:, 2] += np.multiply((dice.between(-1.5, 0.6), dice.between(-0.05, 0.6)), side)
    method = dice.pick((cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_CUBIC))
    inside = cv2.warpAffine(
        np.ones((2 * side, 3 * side), np.float32),
        rotation,
        (side, side),
        flags=dice.pick((cv2.INTER_NEAREST, cv2.INTER_LINEAR)),
    )
    rotated = cv2.warpAffine(
        picture, rotation, (side, side), flags=method, borderMode=cv2.BORDER_REFLECT
    )
    mask = cv2.warpAffine(
        mask, rotation, (side, side), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
    )
    fill = np.full_like(picture, dice.pick((0, 255)))
    orientation = dice.integer(0, 7)
    return (
        reorient(cv2.blendLinear(rotated, fill, inside, 1 - inside), orientation),
        reorient(mask * (inside > 0.5), orientation),
    )
