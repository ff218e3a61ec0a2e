"""What the values in a patch's mask mean. Zero is untouched."""

import cv2
import numpy as np

from srmgap_train.data.synthesis.processing import Picture

PASTED = 1  # its outline, the seam, is what gives it away
# A soft patch or a removal has no sharp seam. It is given away where it visibly changed pixels.
TOUCHED, TELLTALE = 2, 3
_VISIBLE = 7  # gray levels, on average over a few pixels
_LEAST_TELLTALE_PIXELS = 300


def without_a_seam(
    edited: Picture, host: Picture, touched: Picture, telling: Picture
) -> tuple[Picture, Picture]:
    """The edit and its mask, or the host and an empty one if too little of `telling` changed."""
    change = cv2.blur(cv2.cvtColor(cv2.absdiff(edited, host), cv2.COLOR_BGR2GRAY), (9, 9))
    telltale = telling & (change >= _VISIBLE)
    if np.count_nonzero(telltale) < _LEAST_TELLTALE_PIXELS:
        return host, np.zeros(touched.shape, np.uint8)
    return edited, np.where(telltale, TELLTALE, touched * TOUCHED).astype(np.uint8)
