import hashlib
import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from srmgap import InputError
from srmgap.frames import jpeg
from srmgap.frames.pictures import read_picture
from support.pictures import GENUINE, SPLICED, as_pil, lands_on, photo, shared

ORIENTATION = 0x0112


@pytest.mark.parametrize("suffix", ["png", "tiff", "bmp", "webp"])
def test_lossless_formats_under_any_name(suffix, tmp_path):
    pixels = photo(50, 70)
    as_pil(pixels).save(f"saved.{suffix}", lossless=True)
    renamed = (tmp_path / f"saved.{suffix}").rename("фото [1].JPG")
    np.testing.assert_array_equal(read_picture(renamed), pixels)


@pytest.mark.parametrize("suffix", ["jpg", "tiff", "png", "heic"])
def test_boxes_land_on_the_forgery_in_a_rotated_file(detector, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    options = {} if suffix == "tiff" else {"quality": 97}
    Image.open(SPLICED).rotate(90, expand=True).save(f"a.{suffix}", exif=exif.tobytes(), **options)
    result = detector.predict(f"a.{suffix}")
    assert (result.width, result.height) == (600, 400) and lands_on(result.regions[0].box)


def test_sixteen_bit_gray_is_scaled(tmp_path):
    gray = photo(40, 40)[..., 1]
    Image.fromarray(gray.astype(np.uint16) * 257).save("deep.png")
    np.testing.assert_array_equal(read_picture(tmp_path / "deep.png")[..., 0], gray)


def test_what_lies_under_transparency_is_not_scored(detector):
    scores = []
    for path in (GENUINE, SPLICED):
        rgba = np.array(Image.open(path).convert("RGBA"))
        rgba[:240, :, 3] = 0
        Image.fromarray(rgba).save("a.png")
        scores += [detector.predict("a.png").score, detector.predict(rgba, "rgba").score]
    assert len(set(scores)) == 1


def test_every_page_is_judged_but_an_mpo_only_once(detector):
    for name in ("pages.tiff", "camera.mpo"):
        Image.open(GENUINE).save(name, save_all=True, append_images=[Image.open(SPLICED).copy()])
    assert [(r.page, r.tampered) for r in detector.stream("pages.tiff")] == [(1, False), (2, True)]
    assert detector.predict("pages.tiff").page == 2
    assert [r.page for r in detector.stream("camera.mpo")] == [None]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
def test_a_cut_off_file_gets_no_verdict(detector, format, tmp_path):
    whole = io.BytesIO()
    Image.open(GENUINE).save(whole, format)
    (tmp_path / "cut").write_bytes(whole.getvalue()[: whole.tell() * 3 // 4])
    with pytest.raises(InputError, match=r"^cut: .*damaged"):
        detector.predict("cut")


def test_a_huge_picture_is_refused_from_its_header(detector):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 20000, 20000, 8, 2, 0, 0, 0))
    with pytest.raises(InputError, match="178 MP"):
        detector.predict(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))


def test_all_eight_orientations_come_out_upright():
    folder = shared("formats", "exif-orientation")
    upright = read_picture(folder / "Landscape_1.jpg").astype(int)
    for number in range(2, 9):
        assert np.abs(read_picture(folder / f"Landscape_{number}.jpg") - upright).mean() < 4


def test_a_corpus_of_odd_files_is_read_or_refused_by_name():
    pytest.importorskip("pillow_heif")
    refused = set()
    for path in shared("formats").rglob("*.*"):
        if path.suffix in (".mp4", ".mkv", ".md", ".txt"):
            continue
        try:
            assert read_picture(path).shape[2] == 3
        except InputError as error:
            assert path.name in str(error)
            if "too small" not in str(error) and not path.name.startswith("x"):  # PngSuite's broken
                refused.add(path.name)
    assert refused == {
        "testorig12.jpg",
        "hpredict_cmyk.tiff",
        "rgb32f_bw.tiff",
        "rgb32f_color.tiff",
    }


def test_the_hash_is_of_what_was_judged_though_the_file_changes(detector, monkeypatch):
    path, decode = Path("upload.jpg"), jpeg.decode
    path.write_bytes(original := SPLICED.read_bytes())

    def replaced_meanwhile(*arguments, **options):
        path.write_bytes(GENUINE.read_bytes())
        return decode(*arguments, **options)

    monkeypatch.setattr(jpeg, "decode", replaced_meanwhile)
    record = detector.predict(path).to_dict()
    assert record["tampered"] and record["sha256"] == hashlib.sha256(original).hexdigest()
