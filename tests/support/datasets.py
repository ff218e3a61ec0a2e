"""Small data sets in the layouts that users have."""

from pathlib import Path

import cv2
import numpy as np

from srmgap.frames.pictures import read_picture
from support.pictures import CAT, GENUINE, write_video


def write(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), pixels)


def write_clip(path, frames):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, frames)


def genuine(number):
    return read_picture(GENUINE)[10 * number :, 30 * number :][:144, :160]


def forged(number):
    """The picture and its mask."""
    picture, mask = genuine(number), np.zeros((144, 160), np.uint8)
    mask[40:100, 50:120] = 255
    picture[40:100, 50:120] = read_picture(CAT)[100:160, 20 * number :][:, :70]
    return picture, mask


def crops(folder, count):
    """Up to 32 small pictures that do not look alike."""
    Path(folder).mkdir()
    photos = [
        cv2.resize(read_picture(p), (192, 128), None, 0, 0, cv2.INTER_AREA) for p in (GENUINE, CAT)
    ]
    halves = [photo[:, side] for photo in photos for side in (np.s_[:112], np.s_[80:])]
    views = [
        np.rot90(half[::flip], turn) for flip in (1, -1) for turn in range(4) for half in halves
    ]
    for number, view in enumerate(views[:count]):
        cv2.imwrite(f"{folder}/{number:02}.png", view)


def plain(root, count=6, masks=True, forgeries=True):
    for number in range(count):
        write(f"{root}/authentic/{number}.png", genuine(number))
        if forgeries:
            write(f"{root}/tampered/{number}.png", forged(number)[0])
        if forgeries and masks:
            write(f"{root}/masks/{number}_gt.png", forged(number)[1])
    return Path(root)


def columbia_gray(root, count=6):
    for number in range(count):
        write(f"{root}/Au-S/AU_S_{number:03}.bmp", genuine(number)[:128, :128, 1])
        write(f"{root}/Sp-T/SP_T_{number:03}.bmp", forged(number)[0][:128, :128, 1])
    return Path(root)


def casia2(root, count=6):
    for number in range(count):
        name = f"Tp_{'SD'[number % 2]}_NRN_S_N_ani{number:05}_ani{number:05}_{number:05}"
        write(f"{root}/Au/Au_ani_{number:05}.jpg", genuine(number))
        write(f"{root}/Tp/{name}.tif", forged(number)[0])
        write(f"{root}/CASIA 2 Groundtruth/{name}_gt.png", forged(number)[1])
    Path(root, "Au", "Thumbs.db").write_bytes(b"\xd0\xcf")
    return Path(root)
