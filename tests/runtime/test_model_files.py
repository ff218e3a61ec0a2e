import os
from pathlib import Path

import pytest

from srmgap import Detector, ModelError
from srmgap.model.file import SHIPPED_CHECKPOINT
from srmgap.system.files import write_atomically
from support.pictures import SPLICED


def test_damaged_and_foreign_files_are_named(model):
    middle = len(model.onnx) // 2
    flipped = model.onnx[:middle] + bytes([model.onnx[middle] ^ 1]) + model.onnx[middle + 1 :]
    newer = model.onnx.replace(b'"format_version": 1', b'"format_version": 9')
    for content, message in [
        (model.onnx[:middle], "damaged"),
        (flipped, "do not match their hash"),
        (b"", "not a model"),
        (SPLICED.read_bytes(), "not an ONNX model"),
        (newer, "upgrade srmgap"),
        (SHIPPED_CHECKPOINT.read_bytes(), "srmgap export"),
    ]:
        Path("m.onnx").write_bytes(content)
        with pytest.raises(ModelError, match=f"m.onnx: .*{message}"):
            Detector("m.onnx")


def test_a_failed_write_leaves_the_old_file(monkeypatch, tmp_path):
    def fail(descriptor):
        raise OSError("disk full")

    write_atomically("m.onnx", b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        write_atomically("m.onnx", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
