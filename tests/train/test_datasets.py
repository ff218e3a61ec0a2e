import csv
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from srmgap import InputError
from srmgap_train.data.datasets import describe, read_dataset, read_datasets, split
from support import datasets
from support.pictures import shared

MASK = datasets.forged(0)[1]
TRUTH = MASK > 0


def laid_out(genuine=(), forged=(), masks=(), decoys=()):
    """Files under data/ by these names. A decoy is a mask that marks something else."""
    for number, name in enumerate(genuine):
        datasets.write(f"data/{name}", datasets.genuine(number))
    for number, name in enumerate(forged):
        datasets.write(f"data/{name}", datasets.forged(number)[0])
    for names, mask in ((masks, MASK), (decoys, np.roll(MASK, 30, axis=1))):
        for name in names:
            datasets.write(f"data/{name}", mask)
    return Path("data")


def two_classes(first, second, ground=0):
    mask = np.full((*MASK.shape, *np.shape(first)), ground, np.uint8)
    mask[TRUTH] = first
    mask[50:60, 60:80] = second
    return mask


def test_casia2_and_columbia_gray_layouts():
    samples = read_dataset(datasets.casia2("casia"))
    assert Counter(s.kind for s in samples) == {"genuine": 6, "splice": 3, "copy-move": 3}
    assert all(sample.mask for sample in samples if sample.tampered)
    assert all(len({s.source for s in fold}) == len(fold) / 2 for fold in split(samples, 3, 0))
    assert sum(sample.tampered for sample in read_dataset(datasets.columbia_gray("gray"))) == 6


def test_casia1_masks_are_paired_despite_their_names():
    samples = read_dataset(shared("casia1"))
    with shared("casia1-masks.csv").open() as file:
        expected = {Path(row[0]).name: Path(row[1]).name for row in list(csv.reader(file))[1:]}
    found = {s.path.name: s.mask.name for s in samples if s.mask}
    assert found == expected and len(samples) == 1721


@pytest.mark.parametrize(("genuine", "forged"), [("Real", "Fake"), ("original", "FORGED")])
def test_the_usual_class_names_are_known_under_train_and_val(genuine, forged):
    for part in ("train", "val"):
        datasets.write(f"data/{part}/{genuine}/1.png", datasets.genuine(0))
        datasets.write(f"data/{part}/{forged}/1.png", datasets.forged(0)[0])
        datasets.write(f"data/{part}/Ground_Truth/1.png", datasets.forged(0)[1])
    found = {
        (s.tampered, s.mask and s.mask.parts[1] == s.path.parts[1])
        for s in read_dataset(Path("data"))
    }
    assert found == {(False, None), (True, True)} and len(read_dataset(Path("data"))) == 4
    datasets.write("data/val/unsure/1.png", datasets.genuine(0))
    with pytest.raises(InputError, match="unsure"):
        read_dataset(Path("data"))


def test_transparent_masks_are_read_and_inverted_ones_refused():
    mask, data = datasets.forged(0)[1], datasets.plain("data", 1)
    for paint in (0, 255):
        datasets.write("data/masks/0_gt.png", np.dstack([np.full_like(mask, paint)] * 3 + [mask]))
        np.testing.assert_array_equal(read_dataset(data)[1].read_mask(mask.shape), mask > 0)
    datasets.write("data/masks/0_gt.png", ~mask)
    with pytest.raises(InputError, match="inverted"):
        read_dataset(data)


LAYOUTS = {
    "masks beside the forgeries": (["real/a.jpg"], ["fake/a.jpg"], ["fake/a_mask.png"]),
    "masks with a prefix": (["real/a.jpg"], ["fake/a.jpg"], ["fake/GT_a.png"]),
    "masks inside the class": (["real/a.jpg"], ["fake/images/a.jpg"], ["fake/masks/a.png"]),
    "masks beside the class": (["real/a.jpg"], ["fake/a.jpg"], ["fake_masks/a.png"]),
    "CASIA's folders alone": (["Au/a.jpg"], ["Tp/a.jpg"], ["Tp/a_gt.png"]),
    "a folder for each kind": (
        [], ["fake/x/a.jpg", "fake/y/a.jpg"], ["gt/x/a.png", "gt/y/a.png"], ["gt/a.png"],
    ),
    "IMD2020": (["1a/1a_orig.jpg"], ["1a/c4_0.jpg"], ["1a/c4_0_mask.png"]),
    "DEFACTO": ([], ["img/0_11.tif"], ["probe_mask/0_11.jpg"], ["donor_mask/0_11.tif"]),
    "DEFACTO in parts, with COCO": (
        ["authentic/11.jpg"],
        ["splicing_1_img/img/0_11.tif", "copymove_img/img/0_11.tif"],
        [f"{part}_annotations/probe_mask/0_11.jpg" for part in ("splicing_1", "copymove")],
        ["copymove_annotations/donor_mask/0_11.tif"],
    ),
    "COVERAGE": (
        ["image/1.tif"], ["image/1t.tif"], ["mask/1forged.tif"],
        ["mask/1copy.tif", "mask/1paste.tif"],
    ),
    "CoMoFoD": (
        ["001_O.png", "001_O_JC1.jpg"], ["001_F.png", "001_F_JC1.jpg"],
        ["001_B.png"], ["001_M.png"],
    ),
    "a photo of a mask": (["real/with_mask/a.jpg"], ["fake/a_mask.jpg"], ["gt/a_mask.png"]),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_read_as_it_is_distributed(layout):
    genuine, forged, *_ = LAYOUTS[layout]
    samples = read_dataset(laid_out(*LAYOUTS[layout]))
    found = {sample.path.relative_to("data").as_posix(): sample.tampered for sample in samples}
    assert found == dict.fromkeys(genuine, False) | dict.fromkeys(forged, True)
    for sample in (sample for sample in samples if sample.tampered):
        np.testing.assert_array_equal(sample.read_mask(MASK.shape), TRUTH)


UNCLEAR = {
    "looks like a mask": (["real/a.jpg"], ["fake/a.jpg"], ["fake/a_B.png"]),
    "there are masks": (["a.jpg"], ["b.jpg"], ["b_mask.png"]),
    "none of the 1 masks": (["real/a.jpg"], ["fake/a.jpg"], ["masks/other.png"]),
    "named like a forgery": (["training_real/a.jpg"], ["training_fake/a.jpg"]),
    "and one that says forged": (["clean/real/a.jpg"], ["clean/fake/a.jpg"]),
    "has no place": (["coco/a.jpg"], ["img/0_11.tif"], ["probe_mask/0_11.png"]),
}


@pytest.mark.parametrize("cause", UNCLEAR)
def test_an_unclear_layout_is_refused_with_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(laid_out(*UNCLEAR[cause]))


def test_a_part_of_a_set_is_not_taken_as_genuine():
    data = laid_out([], ["fake/a.jpg", "img/0_11.tif"], ["probe_mask/0_11.png"])
    assert [sample.tampered for sample in read_dataset(data / "fake")] == [True]
    with pytest.raises(InputError, match="DEFACTO's forgeries without their masks"):
        read_dataset(data / "img")


def test_the_same_file_in_both_classes_is_an_error_even_across_folders():
    first, second = datasets.plain("first", 2), datasets.plain("second", 1, forgeries=False)
    found = describe(read_datasets([first, second, first]))
    assert found == "found 3 genuine and 2 forged pictures, 2 with a mask"
    shutil.copy("first/tampered/1.png", "second/authentic/renamed.png")
    with pytest.raises(InputError, match=r"1\.png and .*renamed\.png are the same file"):
        read_datasets([first, second])


ENCODINGS = {
    "zero and one.png": TRUTH.astype(np.uint8),
    "class numbers.png": two_classes(1, 2),
    "class numbers from one.png": two_classes(2, 7, ground=1),
    "a class number and white.png": two_classes(1, 255),
    "gray and white.jpg": two_classes(110, 255),
    "colours on black.png": two_classes((0, 0, 100), (0, 255, 0)),
    "16-bit class numbers.png": two_classes(1, 3).astype(np.uint16),
    "feathered.png": cv2.GaussianBlur(MASK, (0, 0), 2),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_way_to_store_a_mask_gives_the_same_pixels(name):
    datasets.write(f"data/masks/a{Path(name).suffix}", ENCODINGS[name])
    (sample,) = read_dataset(laid_out(forged=["fake/a.png"]))
    assert (sample.read_mask(MASK.shape) != TRUTH).sum() <= 12  # a blur rounds the four corners


def test_red_and_green_is_read_only_where_its_meaning_is_known():
    colours = two_classes((0, 200, 0), (0, 255, 0), ground=(0, 0, 200))
    datasets.write("data/masks/a_edgemask.png", colours)
    (sample,) = read_dataset(laid_out(forged=["fake/a.png"]))
    np.testing.assert_array_equal(sample.read_mask(MASK.shape), TRUTH)
    Image.open(sample.mask).quantize().save("data/masks/a.png")
    with pytest.raises(InputError, match="red and green"):
        read_dataset(Path("data"))


def test_inverted_masks_are_refused_in_casias_layout_and_in_one_folder_of_many():
    for mask in (datasets.casia2("casia") / "CASIA 2 Groundtruth").iterdir():
        datasets.write(mask, ~MASK)
    names = ["x/a.png", "x/b.png", "y/c.png"]
    data = laid_out([], [f"fake/{name}" for name in names], [f"gt/{name}" for name in names])
    datasets.write("data/gt/y/c.png", ~MASK)
    for root in (Path("casia"), data):
        with pytest.raises(InputError, match="inverted"):
            read_dataset(root)


@pytest.mark.parametrize("mask", ["a.png", "a.mkv"])
def test_a_videos_masks_begin_with_its_forgery(mask):
    datasets.write_clip("data/real/a.mp4", [datasets.genuine(0)] * 6)
    datasets.write_clip("data/fake/a.mp4", [datasets.forged(0)[0]] * 6)
    if mask == "a.png":
        datasets.write("data/masks/a.png", MASK)
        Path("data/fake/a.json").write_text('{"start": 0.16}')
    else:
        frames = [np.dstack([MASK * (number >= 4)] * 3) for number in range(6)]
        datasets.write_clip("data/masks/a.mkv", frames)
    samples = read_dataset(Path("data"))
    assert describe(samples) == "found 1 genuine and 1 forged videos, 1 with a mask"
    for sample, first in zip(samples, (6, 4), strict=True):
        with closing(sample.frame_masks()) as masks:
            for number in (0, 3, 4, 5):
                found = masks.at(number, number / 25, MASK.shape)
                np.testing.assert_array_equal(found, TRUTH & (number >= first))
    Path("data/fake/a.json").write_text('{"start": "soon"}')
    with pytest.raises(InputError, match="number of seconds"):
        samples[1].frame_masks()
