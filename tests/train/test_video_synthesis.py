from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from srmgap import Detector
from srmgap.frames.pictures import read_picture
from srmgap.model.file import SHIPPED_CHECKPOINT, Model
from srmgap_train.data import footage, loading
from srmgap_train.data.datasets import read_dataset
from srmgap_train.data.patches import UNKNOWN, LumaPatches, SynthesisedPatches, cell_labels
from srmgap_train.data.synthesis import captions, encoders, marks, retouching
from srmgap_train.data.synthesis.chance import Dice
from srmgap_train.networks.checkpoint import Checkpoint
from srmgap_train.training import reuse
from support import datasets
from support.pictures import CAT, NETWORK_ALONE, photo, write_video

QUICK = ("--batch", 4, "--threads", 1, "--workers", 0, "--device", "cpu", "--force")


@pytest.fixture
def cat():
    return np.ascontiguousarray(read_picture(CAT)[60:188, 130:258])


def test_frames_are_seeded_and_only_forged_ones_are_labelled():
    items = loading.load(read_dataset(datasets.plain("data", forgeries=False)))
    frames = SynthesisedPatches(items, 3, video=1)
    patches = [frames[index] for index in range(80)]
    np.testing.assert_array_equal(patches[77].pixels, frames[77].pixels)
    assert (patches[77].pixels != SynthesisedPatches(items, 3)[77].pixels).any()
    assert not any(patch.cells.any() or patch.tampered for patch in patches[::2])
    assert np.mean([patch.cells.max() == 1 for patch in patches[1::2]]) > 0.6


@pytest.mark.parametrize(
    "encode", [encoders.h264, encoders.h264_adaptive, encoders.h265, encoders.mpeg4]
)
def test_an_encoder_gives_the_last_frame_and_heeds_its_quantiser(cat, encode):
    odd = cat[:127, :125]
    fine, coarse = (
        cv2.absdiff(encode([odd[::-1], odd], quantiser), odd).mean() for quantiser in (17, 38)
    )
    assert fine < 4 and coarse > 1.2 * fine


def test_a_removal_is_labelled_only_where_it_shows(cat):
    flat = np.full_like(cat, 90)
    shown = 0
    for number in range(20):
        assert not retouching.remove(flat, Dice(number))[1].any()
        edited, mask = retouching.remove(cat, Dice(number))
        np.testing.assert_array_equal(edited[mask == 0], cat[mask == 0])
        if mask.any():
            shown += 1
            assert cv2.absdiff(edited, cat)[mask == marks.TELLTALE].mean() > 5
    assert shown > 10


def test_a_touched_cell_is_neither_forged_nor_genuine():
    mask = np.zeros((16, 128), np.uint8)
    mask[:, 64:] = marks.TOUCHED
    mask[:, 96:112] = marks.TELLTALE
    assert cell_labels(mask)[0].tolist() == [0, 0, 0, UNKNOWN, UNKNOWN, UNKNOWN, 1, UNKNOWN]


def test_a_caption_is_no_forgery_and_hides_any_under_it(cat):
    for number in range(20):
        picture, mask = captions.burn_in(cat, np.ones((128, 128), np.uint8), Dice(number))
        changed = cv2.absdiff(picture, cat).max(2) > 1
        assert changed.any() and not mask[changed].any()


def test_luma_patches_come_in_both_ranges():
    datasets.write("data/a.png", photo(200, 200))
    patch = SynthesisedPatches(loading.load(read_dataset(Path("data"))), 0)[0]
    white = patch._replace(pixels=np.full_like(patch.pixels, 255))
    found = [LumaPatches([white] * 20, 0)[index].pixels for index in range(20)]
    assert {(one.shape, int(one.max())) for one in found} == {((128, 128), 235), ((128, 128), 255)}


def test_a_long_video_gives_a_few_frames_from_all_along_it():
    Path("data").mkdir()
    write_video("data/a.mp4", [np.full((64, 64, 3), 20 + 2 * n, np.uint8) for n in range(100)])
    levels = [item.pixels.mean() for item in loading.load(read_dataset(Path("data")))]
    assert footage.MOST_FRAMES // 2 <= len(levels) <= footage.MOST_FRAMES
    assert levels[0] < 25 and levels[-1] > 200 and np.ptp(np.diff(levels)) < 5


def test_a_forged_video_gives_only_its_forged_frames():
    for name, first in (("authentic", 10), ("tampered", 20)):
        Path("data", name).mkdir(parents=True)
        frames = [np.full((64, 64, 3), first + 10 * n, np.uint8) for n in range(20)]
        write_video(f"data/{name}/a.mp4", frames)
    Path("data/tampered/a.json").write_text('{"start": 0.4}')
    forged = [item for item in loading.load(read_dataset(Path("data"))) if item.sample.tampered]
    assert 4 <= len(forged) < 20 and forged[0].pixels.mean() > 50


def test_a_luma_model_is_tuned_on_footage_alone(srmgap):
    Path("data").mkdir()
    for number in range(3):
        write_video(f"data/{number}.mp4", [photo(144, 160, 9 * number + n) for n in range(4)])
    outcome = srmgap("train", "data", "--fine-tune", "--gray", "--steps", 3, "--reuse", 2, *QUICK)
    assert outcome.status == 0, outcome.err
    assert Model.load("runs/train/model.onnx").weights.channels == 1


def test_a_network_on_luma_starts_with_the_colour_ones_answer_for_gray(cat):
    colour = Checkpoint.load(SHIPPED_CHECKPOINT)
    found, expected = (
        Detector(checkpoint.model(), **NETWORK_ALONE).predict(cat[..., 1].copy()).logits
        for checkpoint in (colour.on_luma(), colour)
    )
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("times", [1, 2, 4, 5])
def test_reused_batches_are_mirrored_with_their_labels_and_resume(times):
    def run(steps):
        def made():
            for number in reuse.needed(steps, times):
                cells = torch.arange(4).reshape(1, 2, 2) + 4 * number
                yield [cells[..., None], cells, torch.tensor([number])]

        return list(reuse.batches(made(), steps, times))

    whole = run(range(1500))
    assert all(torch.equal(frames[..., 0], cells) for frames, cells, _ in whole)
    uses = [tuple(cells.flatten().tolist()) for _, cells, number in whole if number == 60]
    assert len(set(uses)) == min(times, 4)
    for one, other in zip(whole[1103:], run(range(1103, 1500)), strict=True):
        assert torch.equal(one[1], other[1])


def test_bfloat16_gives_nearly_the_same_answer_and_gradient(cat):
    network, frames = Checkpoint.load(SHIPPED_CHECKPOINT).network().eval(), torch.tensor(cat)[None]
    outputs = network(frames), network(frames, bf16=True)
    torch.testing.assert_close(*outputs, atol=0.15, rtol=0)
    for weight in (network.srm.weight, network.norms[0].bias):
        exact, rough = (torch.autograd.grad(y.sum(), weight, retain_graph=True)[0] for y in outputs)
        assert (exact - rough).norm() < 0.2 * exact.norm()
