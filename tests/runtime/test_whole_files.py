"""A file is judged whole, or named as not judged."""

import io
import os
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin, TiffImagePlugin

from srmgap import InputError
from srmgap.frames import pictures
from srmgap.frames.pictures import read_picture
from support.pictures import (
    CAT,
    GENUINE,
    NO_SLOWER_CHECKS,
    SPLICED,
    ffmpeg,
    incident,
    photo,
    python,
    write_video,
)  # fmt: skip


def pdf(name, *paths):
    pages = [Image.open(path) for path in paths]
    pages[0].save(name, "PDF", save_all=True, append_images=pages[1:], quality=95, resolution=300)
    return name


def test_a_pdf_is_judged_by_page_at_its_pictures_own_pixels(detector):
    pdfium = pytest.importorskip("pypdfium2")
    document = pdfium.PdfDocument(pdf("scan.pdf", CAT, SPLICED))
    document.new_page(200, 200)
    page = document.new_page(200, 200)
    for path in (GENUINE, SPLICED):
        picture = pdfium.PdfImage.new(document)
        picture.set_bitmap(pdfium.PdfBitmap.from_pil(Image.open(path)))
        page.insert_obj(picture)
    page.gen_content()
    document.save("whole.pdf")
    found = [(r.page, r.origin.picture, r.width, r.verdict) for r in detector.stream("whole.pdf")]
    assert found == [
        (1, None, 451, "no evidence of tampering"),
        (2, None, 600, "tampered"),
        (3, None, 0, "inconclusive: no picture"),
        (4, 1, 600, "no evidence of tampering"),
        (4, 2, 600, "tampered"),
    ]
    assert detector.predict(Path("whole.pdf").read_bytes()).tampered
    Path("cut.pdf").write_bytes(b"%PDF-1.4 and no more")
    with pytest.raises(InputError, match=r"cut\.pdf: cannot read the PDF"):
        detector.predict("cut.pdf")


def test_a_document_that_holds_a_jpeg_is_no_video(srmgap):
    with zipfile.ZipFile("letter.docx", "w") as archive:
        archive.write(GENUINE, "word/media/image1.jpeg")
    outcome = srmgap("predict", "letter.docx")
    assert (outcome.status, outcome.out) == (1, "") and "not a picture" in outcome.err


def test_avif(detector):
    Image.open(SPLICED).save("a.avif", quality=95, speed=10)
    (result,) = detector.stream("a.avif")
    assert result.tampered and result.frame is None


def tiff(name, *pages):
    """Each page is an image and its tags."""
    with TiffImagePlugin.AppendingTiffWriter(name, new=True) as file:
        for image, tags in pages:
            image.save(file, "TIFF", tiffinfo=tags)
            file.newFrame()
    return name


def test_camera_raw_is_refused_and_not_judged_on_its_preview(detector):
    with pytest.raises(InputError, match="camera raw"):
        detector.predict(tiff("a.tif", (Image.open(CAT), {254: 1, 50706: b"\1\4\0\0"})))


def test_a_tiffs_overviews_are_no_pages_and_a_tiny_page_ends_nothing(detector):
    whole, forged = Image.open(GENUINE), Image.open(SPLICED)
    with_overview = tiff("a.tif", (whole, {}), (forged.reduce(2), {254: 1}))
    assert [(r.page, r.width) for r in detector.stream(with_overview)] == [(None, 600)]
    with_stamp = tiff("b.tif", (whole, {}), (whole.resize((20, 20)), {}), (forged, {}))
    found = [(r.inconclusive, r.tampered) for r in detector.stream(with_stamp)]
    assert found == [(None, False), ("no picture", False), (None, True)]


def test_raw_mjpeg_is_a_video_but_an_appended_thumbnail_is_not(detector):
    Path("a.jpg").write_bytes(GENUINE.read_bytes() + SPLICED.read_bytes() * 3)
    assert [r.tampered for r in detector.stream("a.jpg")] == [False, True, True, True]
    with pytest.raises(InputError, match="this is a video"):
        detector.predict("a.jpg")
    Path("b.jpg").write_bytes(GENUINE.read_bytes() + CAT.read_bytes())
    assert [r.frame for r in detector.stream("b.jpg")] == [None]


def test_every_video_track_is_judged(srmgap):
    clips = write_video("a.mp4", incident(6, 0, 0)), write_video("b.mp4", incident(0, 6, 0))
    ffmpeg("-i", clips[0], "-i", clips[1], "-map", 0, "-map", 1, "-c", "copy", "both.mp4")
    lines = srmgap("predict", "both.mp4").out
    assert "track 1: 0 alarms" in lines and "track 2: 1 alarms" in lines


def test_content_decides_in_a_folder_and_the_rest_is_named(srmgap):
    os.makedirs("in/sub")
    os.mkdir("elsewhere")
    clip = write_video("a.mp4", [photo(64, 64)] * 2)
    for kind in ("1.asf wmv2 asf", "2 libx264 h264", "3.bin mpeg2video vob", "4.txt libx265 hevc"):
        name, codec, format = kind.split()
        ffmpeg("-i", clip, "-c:v", codec, "-x265-params", "log-level=0", "-f", format, f"in/{name}")
    shutil.copy(CAT, "elsewhere/5")
    shutil.copy(CAT, "in/.hidden.jpg")
    Path("in/notes.txt").write_text("words")
    os.mkfifo("in/pipe")
    for target, link in (
        ("../elsewhere", "in/linked"),
        ("..", "in/sub/loop"),
        ("../..", "in/sub/up"),
    ):
        os.symlink(target, link)
    outcome = srmgap("predict", "in", "--json")
    judged = list(dict.fromkeys(Path(record["source"]).name for record in outcome.records))
    assert outcome.status == 0 and judged == ["1.asf", "2", "3.bin", "4.txt", "5"]
    assert all(name in outcome.err for name in ("notes.txt", "pipe", "loop", ".hidden.jpg"))
    assert len(srmgap("predict", "in/**/5", "--json").records) == 1
    assert "not a regular file" in srmgap("predict", "in/pipe").err


def test_one_files_memory_error_abandons_no_other(srmgap, monkeypatch):
    page = pictures._page

    def greedy(image, file):
        if image.width == 451:
            raise MemoryError
        return page(image, file)

    monkeypatch.setattr(pictures, "_page", greedy)
    outcome = srmgap("predict", CAT, SPLICED, *NO_SLOWER_CHECKS)
    assert outcome.status == 1 and "not enough memory" in outcome.err and "tampered" in outcome.out


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7, 0.9])
def test_a_jpeg_with_a_hole_gets_no_verdict(detector, share):
    content = GENUINE.read_bytes()
    at = int(share * len(content))
    holed = content[:at] + content[at + 1400 :]
    with pytest.raises(InputError, match="damaged"):
        detector.predict(holed)
    Path("a.mjpeg").write_bytes(content + holed + content)
    results = []
    with pytest.raises(InputError, match="1 frames are damaged or lost"):
        results.extend(detector.stream("a.mjpeg"))
    assert [result.tampered for result in results] == [False] * 2


def with_a_harmless_slip():
    """Files of which libjpeg complains, though every pixel is there."""
    content = GENUINE.read_bytes()
    data, version = content.index(b"\xff\xda") + 14, content.index(b"JFIF\0") + 5
    Image.open(GENUINE).save(file := io.BytesIO(), "JPEG", quality=95, restart_marker_rows=1)
    adobe = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\7"
    return {
        "a scan header of zeros": content[: data - 3] + bytes(3) + content[data:],
        "an unknown JFIF version": content[:version] + b"\2" + content[version + 1 :],
        "an unknown colour transform": content[:2] + adobe + content[20:],
        "spare bytes before a restart": file.getvalue().replace(
            b"\xff\xd0", bytes(12) + b"\xff\xd0", 1
        ),
    }


@pytest.mark.parametrize("slip", with_a_harmless_slip())
def test_a_harmless_warning_hides_no_hole(detector, slip):
    content = with_a_harmless_slip()[slip]
    assert detector.predict(content).verdict == "no evidence of tampering"
    with pytest.raises(InputError, match="damaged"):
        detector.predict(content[:30_000] + content[36_000:])


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_video_that_loses_a_key_frame_is_an_error(srmgap, codec):
    source = ["-f", "lavfi", "-i", "testsrc2=size=96x64:duration=1.2", "-c:v", codec, "-g", 10]
    ffmpeg(*source, "-x265-params", "log-level=0:open-gop=0", "whole.mkv")
    ffmpeg(
        "-i", "whole.mkv", "-c", "copy", "-copyinkf", "-bsf:v", "noise=drop=eq(n\\,0)", "lost.mkv"
    )
    assert srmgap("predict", "whole.mkv").status == 0
    outcome = srmgap("predict", "lost.mkv")
    assert outcome.status == 1 and "damaged or lost" in outcome.err


def odd_but_sound():
    content, image = SPLICED.read_bytes(), Image.open(SPLICED)
    text, png = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_itxt("XML:com.adobe.xmp", "history " * 400_000, zip=True)
    image.save(png, "PNG", pnginfo=text)
    # XResolution as text, where a fraction belongs.
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHI4sI", 8, 1, 282, 2, 3, b"72", 0)
    segment = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
    return {
        "long PNG text": png.getvalue(),
        "no end marker": content[:-2],
        "padding before the end": content[:-2] + bytes(300) + content[-2:],
        "stray bytes in the header": content[:20] + b"\0\0" + content[20:],
        "mistyped EXIF": content[:2] + segment + content[2:],
        "EXIF that is no TIFF": content[:2] + segment.replace(b"II*", b"xx!") + content[2:],
    }


@pytest.mark.parametrize("oddity", odd_but_sound())
def test_sound_pixels_are_judged_whatever_surrounds_them(detector, oddity):
    result = detector.predict(odd_but_sound()[oddity])
    np.testing.assert_array_equal(result.kept_frame.bgr(), read_picture(SPLICED))


def test_an_unusual_colour_tag_and_wide_pixels(srmgap):
    import av

    clip = write_video("a.mp4", [photo(64, 96)] * 3)
    ffmpeg("-i", clip, "-colorspace", "ycgco", "-vf", "setsar=64/45", "b.mp4")
    assert len(srmgap("predict", "b.mp4", "--json", "--save", "out").records) == 4
    with av.open("out/b.mp4.overlay.mp4") as saved:
        assert saved.streams.video[0].sample_aspect_ratio == pytest.approx(64 / 45)


def test_ten_bits_in_sixteen_are_explained(detector):
    Image.fromarray(photo(64, 64)[..., 1].astype(np.uint16) * 4).save("a.png")
    with pytest.raises(InputError, match="lowest 10 bits"):
        detector.predict("a.png")


def test_the_editor_is_recorded_and_changes_no_score(detector):
    exif = Image.Exif()
    exif[0x0131] = "GIMP 2.10"
    Image.open(CAT).save("a.png", exif=exif)
    named, plain = detector.predict("a.png").to_dict(), detector.predict(CAT).to_dict()
    assert named["editor"] == "GIMP 2.10" and named["score"] == plain["score"]


def test_what_would_take_hours_or_gigabytes_is_refused_from_its_header():
    one = io.BytesIO()
    Image.new("P", (1, 1)).save(one, "GIF")
    head, frame = one.getvalue()[:-1].split(b",", 1)
    for name, side, count in (("long.gif", 64, 10_000), ("wide.gif", 9000, 100)):
        screen = head[:6] + struct.pack("<HH", side, side) + head[10:]
        Path(name).write_bytes(screen + (b"," + frame) * count + b";")
    Path("huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n")
    ffmpeg(
        "-f",
        "lavfi",
        "-i",
        "color=size=8000x6000",
        "-frames",
        1,
        "-preset",
        "ultrafast",
        "huge.mp4",
    )
    code = """if True:
        import sys, srmgap
        from srmgap_bench.footprint import peak_megabytes
        errors, detector = [], srmgap.Detector(threads=1)
        assert not list(detector.stream(sys.argv[1:], on_error=lambda _, e: errors.append(str(e))))
        print(sum("limit" in error for error in errors), round(peak_megabytes()))"""
    refused, megabytes = map(
        int, python(code, "long.gif", "wide.gif", "huge.y4m", "huge.mp4").split()
    )
    assert refused == 4 and megabytes < 300
