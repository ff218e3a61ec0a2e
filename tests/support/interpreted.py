"""Run with TRITON_INTERPRET=1: the `cuda` backend, its kernels in Triton's interpreter."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from srmgap.backends.base import Options
from srmgap.backends.encodings import GPU_LUMA_FORMATS, Encoding, encoded, encodings, nv12_to_bgr
from srmgap.backends.gpu.fused import FusedBackend
from srmgap.backends.onnxruntime import OnnxBackend
from srmgap.frames.frame import Frame
from srmgap.model.file import Model
from srmgap.model.probe import luma_of
from srmgap.model.scoring import probabilities
from srmgap_export.cuda.kernels import KERNELS
from support.fake_driver import FakeDriver, view
from support.models import random_model
from support.pictures import photo

TYPES = {"u8": np.uint8, "i32": np.int32, "fp16": np.float16, "fp32": np.float32}


def launch(entry, grid, values):
    kernel, elements = KERNELS[entry]
    pointers = [
        torch.from_numpy(view(address, (1,), TYPES[kind]) if address else np.zeros(1, TYPES[kind]))
        for address, kind in zip(values, elements, strict=False)
    ]
    kernel[grid](*pointers, *values[len(pointers) : -2])


def convert_only(entry, grid, values):
    if KERNELS[entry][1][0] == "u8":
        launch(entry, grid, values)


def network_errors(engine, model):
    """Strips and bands that end short, odd counts of cells, and a batch."""
    FakeDriver(pytest.MonkeyPatch(), launch)
    camera = random_model(1, channels=1)
    for name, (network, frames) in {
        "bgr": (model, [Frame((photo(37, 70, seed),)) for seed in range(2)]),
        "nv12": (model, [encoded(photo(34, 38), Encoding("nv12", "bt709"))[0]]),
        "luma": (camera, [Frame((photo(37, 38, seed),)).as_gray() for seed in range(2)]),
    }.items():
        fused, exact = FusedBackend(network, Options(1, engine)), OnnxBackend(network, Options(1))
        found, expected = fused.run(frames), exact.run(list(map(exact.readable, frames)))
        error = np.abs(probabilities(found) - probabilities(expected)).max()
        yield (
            name,
            {
                "probability": float(error),
                "share of the logits' range": float(
                    np.abs(found - expected).max() / np.ptp(expected)
                ),
            },
        )


def conversion_errors(engine, model):
    """Random bytes reach every clamp. The frame is wider than one strip."""
    FakeDriver(pytest.MonkeyPatch(), convert_only)
    fused, rng = FusedBackend(model, Options(1, engine)), np.random.default_rng(0)
    for encoding in encodings():
        height, width = (34, 134) if encoding.format == "nv12" else (33, 135)
        buffers = rng.integers(0, 256, encoding.array_shape(2, height, width), np.uint8)
        frames = [Frame.of_arrays([one], encoding.format, None, encoding.colour) for one in buffers]
        fused.run(frames)
        found = view(fused.buffer("odd layers", 0), (2, 48, 144, 4), np.float16)
        bgr = [nv12_to_bgr(*f.planes, f.colour) if f.format == "nv12" else f.bgr() for f in frames]
        padded = np.pad(bgr, ((0, 0), (0, 48 - height), (0, 144 - width), (0, 0)), "reflect")
        expected = np.pad(padded - 128.0, ((0, 0), (0, 0), (0, 0), (0, 1)))
        yield str(encoding), float(np.abs(found - expected).max())
    fused = FusedBackend(random_model(1, channels=1), Options(1, engine))
    for format in GPU_LUMA_FORMATS:
        buffers = rng.integers(0, 256, Encoding(format).array_shape(2, 33, 135), np.uint8)
        fused.run([Frame((one,), format) for one in buffers])
        pairs = view(fused.buffer("odd layers", 0), (2, 25, 144, 2), np.float16)
        luma = buffers[..., 0] if format == "gray" else luma_of(buffers[..., :3])
        padded = np.pad(luma, ((0, 0), (0, 15), (0, 9)), "reflect")
        expected = np.pad(padded - 128.0, ((0, 0), (1, 1), (0, 0)))
        found = pairs.transpose(0, 1, 3, 2).reshape(expected.shape)
        yield f"{format} to luma", float(np.abs(found - expected).max())


if __name__ == "__main__":
    errors = {"network": network_errors, "conversion": conversion_errors}[sys.argv[1]]
    print(json.dumps(dict(errors(Path(sys.argv[2]), Model.load()))))
