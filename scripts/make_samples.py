"""Make samples/ from the public-domain photos in scikit-image: see samples/README.md."""

import argparse
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage import data

CAT_FACE = [(95, 95), (150, 45), (250, 35), (345, 70), (375, 160), (330, 255), (260, 290),
            (180, 265), (110, 190)]  # fmt: skip
CAT_EYE = (172, 113)
MISSION_PATCH = [(132, 340), (150, 328), (190, 326), (208, 345), (210, 385), (192, 420),
                 (150, 420), (130, 385)]  # fmt: skip


def pasted(host: Any, donor: Any, outline: list[tuple[int, int]], placing: Any) -> Any:
    selection = cv2.fillPoly(np.zeros(donor.shape[:2], np.float32), [np.array(outline)], (1,))
    layer, alpha = (cv2.warpAffine(part, placing, host.shape[1::-1]) for part in (donor, selection))
    return cv2.blendLinear(layer, host, alpha, 1 - alpha)


def cut_and_pasted(host: Any, donor: Any, outline: list[tuple[int, int]], placing: Any) -> Any:
    """With a hard edge, and a little darker, as in shade."""
    corners = np.rint(np.array(outline) @ placing[:, :2].T + placing[:, 2]).astype(np.int32)
    inside = cv2.fillPoly(np.zeros(host.shape[:2], np.uint8), [corners], (1,))
    layer = cv2.warpAffine((0.7 * donor).astype(np.uint8), placing, host.shape[1::-1])
    return np.where(inside[..., None], layer, host)


def with_a_larger_eye(cat: Any) -> Any:
    """An old, coarse JPEG, retouched so softly that it has no seam."""
    old = cv2.imdecode(cv2.imencode(".jpg", cat, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 1)
    assert old is not None
    selection = cv2.circle(np.zeros(cat.shape[:2], np.float32), CAT_EYE, 58, (1,), -1)
    alpha, zoom = cv2.GaussianBlur(selection, (0, 0), 5), cv2.getRotationMatrix2D(CAT_EYE, 0, 1.35)
    larger = cv2.warpAffine(old, zoom, cat.shape[1::-1], flags=cv2.INTER_CUBIC)
    return cv2.blendLinear(larger, old, alpha, 1 - alpha)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    astronaut, cat, coffee = (
        cv2.cvtColor(photo(), cv2.COLOR_RGB2BGR)
        for photo in (data.astronaut, data.chelsea, data.coffee)
    )
    into_cup = np.array([[0.5, 0, 172], [0, 0.45, 52]])
    onto_wall = cv2.getRotationMatrix2D((170, 373), 20, 1) + np.array([[0, 0, 140], [0, 0, -290]])
    pictures = {
        "genuine-cat": cat,
        "genuine-coffee": coffee,
        "retouched-cat": with_a_larger_eye(cat),
        "spliced-coffee": cut_and_pasted(coffee, cat, CAT_FACE, into_cup),
        "copy-moved-astronaut": pasted(astronaut, astronaut, MISSION_PATCH, onto_wall),
    }
    for name, picture in pictures.items():
        cv2.imwrite(str(output / f"{name}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 92])


if __name__ == "__main__":
    main()
