"""A PDF is judged as a viewer shows it, or is inconclusive with the reason."""

import io
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from srmgap import InputError
from srmgap.frames.pictures import read_picture
from support.pictures import CAT, GENUINE, SPLICED, as_pil, photo

pikepdf = pytest.importorskip("pikepdf")
Name, Dictionary = pikepdf.Name, pikepdf.Dictionary
CLEAN, OVERLAID = "no evidence of tampering", "inconclusive: overlaid"
SCAN = "q 600 0 0 400 0 0 cm /Scan Do Q "
SUM = "BT /F 14 Tf 300 200 Td (971.95) Tj ET "
PATCH = "q 15 0 0 28 300 200 cm /Patch Do Q "


class Document:
    def __init__(self):
        self.pdf = pikepdf.new()

    def picture(self, source, **more):
        """A JPEG file as it is, or BGR pixels deflated."""
        if isinstance(source, Path):
            source, size, coding = source.read_bytes(), Image.open(source).size, Name.DCTDecode
        else:
            size, coding = source.shape[1::-1], Name.FlateDecode
            source = zlib.compress(source[..., ::-1].tobytes(), 1)
        facts = {"ColorSpace": Name.DeviceRGB, "BitsPerComponent": 8, "Filter": coding} | more
        return self.pdf.make_stream(
            source, Subtype=Name.Image, Width=size[0], Height=size[1], **facts
        )

    def resources(self, pictures, **more):
        font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
        states = Dictionary(Clear=Dictionary(ca=0), Multiply=Dictionary(BM=Name.Multiply))
        facts = {"Font": Dictionary(F=font), "ExtGState": states} | more
        return Dictionary(XObject=Dictionary(**pictures), **facts)

    def form(self, drawing, pictures=(), **more):
        facts = {"Subtype": Name.Form, "BBox": [0, 0, 600, 400]} | more
        resources = self.resources(dict(pictures))
        return self.pdf.make_stream(drawing.encode(), Resources=resources, **facts)

    def page(self, drawing=SCAN, pictures=(), **resources):
        usual = {"Scan": self.picture(GENUINE), "Patch": self.picture(photo(28, 15))}
        page = self.pdf.add_blank_page(page_size=(1300, 900))
        page.Contents = self.pdf.make_stream(drawing.encode())
        page.Resources = self.resources(usual | dict(pictures), **resources)
        return page

    def saved(self, name="a.pdf", **options):
        self.pdf.save(name, compress_streams=False, **options)
        return name


@pytest.fixture
def document():
    return Document()


@pytest.fixture
def verdicts(detector, document):
    return lambda: [result.verdict for result in detector.stream(document.saved())]


@pytest.mark.parametrize(
    "drawing",
    [
        SCAN + "BT 3 Tr " + SUM[3:],  # OCR, invisible
        SUM + SCAN,  # OCR, under the scan
        SCAN + "/Clear gs " + SUM,
        "0.5 g 0 0 900 900 re f " + SCAN + "BT /F 14 Tf 0 410 Td (A caption) Tj ET",
        SCAN + "2 w 0 0 600 400 re S",  # a frame
        "q 0 0 250 400 re W n " + SCAN + "Q " + SUM,  # text beside a cropped photo
        "q 0 200 m 300 400 l 600 200 l 500 0 l 300 50 l 100 0 l h W n " + SCAN + "Q",
    ],
)
def test_what_leaves_a_scan_as_it_is_leaves_it_clean(document, verdicts, drawing):
    document.page(drawing)
    assert verdicts() == [CLEAN]


@pytest.mark.parametrize(
    "drawing",
    [
        SCAN + PATCH,
        SCAN + "1 g 290 190 100 32 re f 0 g " + SUM,
        SCAN + "BT /F 9 Tf 300 200 Td (.) Tj ET",
        SCAN + "1 g 290 190 9 9 re f",
        SCAN + "/Outer Do",
        "0 0.5 -0.5 0 400 100 cm " + SCAN + SUM,
        SUM + "/Multiply gs " + SCAN,
        SUM + "0 0 600 400 re 290 190 80 30 re W* n " + SCAN,  # seen through a hole
    ],
)
@pytest.mark.parametrize("turn", [0, 90])
def test_a_scan_that_a_viewer_shows_changed_is_not_clean(document, verdicts, drawing, turn):
    inner = document.form("BT /F 14 Tf 0 0 Td (9) Tj ET", Matrix=[1, 0, 0, 1, 900, 0])
    outer = document.form("1 0 0 1 -700 100 cm /Inner Do", {"Inner": inner})
    page = document.page(drawing, {"Outer": outer})
    page.Rotate, page.CropBox = turn, [50, 60, 1300, 900]
    assert verdicts() == [OVERLAID]


def test_both_of_two_pictures_are_judged_and_a_caption_hides_no_forgery(document, verdicts):
    document.page(SCAN + "q 120 0 0 80 228 215 cm /Cat Do Q", {"Cat": document.picture(CAT)})
    document.page(SCAN + SUM, {"Scan": document.picture(SPLICED)})
    assert verdicts() == [OVERLAID, CLEAN, "tampered"]


def test_a_mask_is_applied_and_what_shows_through_it_counts(document, detector):
    opacity = np.full((400, 600), 255, np.uint8)
    for drawing, hole in ((SUM + SCAN, 255), (SCAN, 0), (SUM + SCAN, 0)):
        opacity[180:210, 290:370] = hole
        mask = document.picture(opacity[..., None], ColorSpace=Name.DeviceGray)
        document.page(drawing, {"Scan": document.picture(GENUINE if hole else CAT, SMask=mask)})
    opaque, erased, replaced = detector.stream(document.saved())
    assert opaque.score == detector.predict(GENUINE).score and opaque.verdict == CLEAN
    assert erased.kept_frame.bgr()[182:208, 292:368].min() == 255 and not erased.origin.doubt
    assert replaced.origin.doubt == "overlaid"


@pytest.mark.parametrize(
    ("kind", "facts", "expected"),
    [
        ("/Link", {}, CLEAN),
        ("/Widget", {"FT": Name.Tx}, CLEAN),
        ("/Square", {"F": 2}, CLEAN),  # hidden
        ("/Square", {"F": 1, "IC": [1]}, OVERLAID),
        ("/FreeText", {"Contents": "971.95"}, OVERLAID),
        ("/Widget", {"FT": Name.Tx, "V": "971.95"}, OVERLAID),
    ],
)
def test_an_annotation_that_the_viewer_draws(document, verdicts, kind, facts, expected):
    note = Dictionary(Subtype=Name(kind), Rect=[290, 190, 370, 220], **facts)
    document.page().Annots = notes = [document.pdf.make_indirect(note)]
    document.pdf.Root.AcroForm = Dictionary(Fields=notes if kind == "/Widget" else [])
    assert verdicts() == [expected]


def test_a_field_is_not_hidden_by_an_appearance_that_viewers_replace(document, verdicts):
    field = Dictionary(Subtype=Name.Widget, FT=Name.Tx, V="971.95", Rect=[290, 190, 370, 220])
    field.AP = Dictionary(N=document.form(""))
    document.page().Annots = fields = [document.pdf.make_indirect(field)]
    document.pdf.Root.AcroForm = Dictionary(Fields=fields, NeedAppearances=True)
    assert verdicts() == [OVERLAID]


@pytest.mark.parametrize("holder", ["Stamp", "Widget", "pattern", "soft mask", "glyph"])
def test_a_picture_is_found_wherever_it_is_drawn_from(document, detector, holder):
    forged = document.form(SCAN, {"Scan": document.picture(SPLICED)})
    aside = SCAN + "0.5 0 0 0.5 0 500 cm "
    if holder == "pattern":
        forged.PatternType = forged.PaintType = forged.TilingType = 1
        forged.XStep, forged.YStep = 600, 400
        page = document.page(
            aside + "/Pattern cs /P scn 0 0 600 400 re f", Pattern=Dictionary(P=forged)
        )
    elif holder == "soft mask":
        state = Dictionary(SMask=Dictionary(S=Name.Luminosity, G=forged))
        page = document.page(aside + "/M gs 0 0 600 400 re f", ExtGState=Dictionary(M=state))
    elif holder == "glyph":
        font = Dictionary(Subtype=Name.Type3, CharProcs=Dictionary(a=forged))
        font.Resources = forged.Resources
        page = document.page(aside + "BT /G 1 Tf (a) Tj ET", Font=Dictionary(G=font))
    else:
        note = Dictionary(Subtype=Name("/" + holder), Rect=[0, 500, 300, 700])
        note.AP, page = Dictionary(N=forged), document.page()
        page.Annots = notes = [document.pdf.make_indirect(note)]
        document.pdf.Root.AcroForm = Dictionary(Fields=notes if holder == "Widget" else [])
    document.page().Resources = page.Resources  # which this page has, and does not use
    results = list(detector.stream(document.saved()))
    assert [(r.page, r.verdict) for r in results] == [(1, CLEAN), (1, "tampered"), (2, CLEAN)]
    assert results[1].score == detector.predict(SPLICED).score
    assert results[1].origin.doubt == (None if holder.istitle() else "in a pattern")


def test_attachments_are_judged_by_name_or_said_to_be_unread(document, detector):
    inner = Document()
    inner.page(pictures={"Scan": inner.picture(SPLICED)})
    files = {
        "a.pdf": Path(inner.saved("inner.pdf")).read_bytes(),
        "b.jpg": CAT.read_bytes(),
        "c.xml": b"<invoice/>",
        "d.zip": b"PK\3\4\0\0",
    }
    for name, content in files.items():
        document.pdf.attachments[name] = content
    pinned = pikepdf.AttachedFileSpec(document.pdf, SPLICED.read_bytes(), filename="e.jpg").obj
    document.page().Annots = [
        Dictionary(Subtype=Name.FileAttachment, FS=pinned, Rect=[0, 500, 20, 520])
    ]
    document.pdf.save("a.pdf")
    assert [
        (r.to_dict().get("attachment"), r.page, r.verdict) for r in detector.stream("a.pdf")
    ] == [
        (None, 1, CLEAN),
        ("a.pdf", 1, "tampered"),
        ("b.jpg", None, CLEAN),
        ("d.zip", None, "inconclusive: not read"),
        ("e.jpg", None, "tampered"),
    ]


def test_a_manifest_is_no_attachment_to_judge_and_speaks_for_every_picture(document):
    from srmgap.frames.pdf.document import read_pages

    document.page()
    document.pdf.attachments["manifest"] = b"\0\0\0\x20jumb"
    document.pdf.attachments["manifest"].obj.AFRelationship = Name.C2PA_Manifest
    (page,) = read_pages(content := Path(document.saved()).read_bytes())
    assert page.content == content


def in_pieces(document, pixels, rows, columns, order=1, place="0.731 0 0 0.731 9 9 cm "):
    steps, pieces = [], {}
    for top in range(0, len(pixels), rows):
        for left in range(0, pixels.shape[1], columns):
            piece = pixels[top : top + rows, left : left + columns]
            (height, width), name = piece.shape[:2], f"P{len(pieces)}"
            pieces[name] = document.picture(piece)
            steps.append(f"q {width} 0 0 {height} {left} {400 - top - height} cm /{name} Do Q ")
    return document.page(place + "".join(steps[::order]), pieces)


@pytest.mark.parametrize(
    ("rows", "columns", "order"),
    [(32, 600, 1), (7, 600, -1), (1, 600, 1), (400, 64, 1), (128, 128, -1), (200, 600, 1)],
)
def test_strips_and_tiles_are_one_picture(document, detector, rows, columns, order):
    in_pieces(document, pixels := read_picture(SPLICED), rows, columns, order)
    in_pieces(document, pixels, rows, columns, order, "0 1 -1 0 500 0 cm ")
    results = list(detector.stream(document.saved()))
    assert [(r.page, r.origin.picture, r.origin.doubt) for r in results] == [
        (1, None, None),
        (2, None, None),
    ]
    assert all(np.array_equal(result.kept_frame.bgr(), pixels) for result in results)


def test_photos_set_edge_to_edge_stay_apart_and_odd_pieces_are_not_clean(document, detector):
    collage = np.hstack([read_picture(GENUINE)[:300, :400], read_picture(CAT)[:300, :400]])
    in_pieces(document, collage, 300, 400)
    document.page(SCAN + "q 15 0 0 28 600 100 cm /Patch Do Q")
    found = [(r.origin.picture, r.width, r.origin.doubt) for r in detector.stream(document.saved())]
    assert found == [(1, 400, None), (2, 400, None), (None, 600, "in pieces")]


def stored_as(document, coding):
    """A picture, and its data."""
    pixels, file = photo(96, 128), io.BytesIO()
    facts = {"Filter": Name("/" + coding)}
    if coding == "CCITTFaxDecode":
        as_pil(pixels).convert("1").save(file, "TIFF", compression="group4")
        (start,), (length,) = (Image.open(file).tag_v2[tag] for tag in (273, 279))
        data = file.getvalue()[start : start + length]
        facts |= {"ColorSpace": Name.DeviceGray, "BitsPerComponent": 1}
        facts["DecodeParms"] = Dictionary(K=-1, Columns=128)
    elif coding in ("DCTDecode", "JPXDecode"):
        as_pil(pixels).save(file, "JPEG" if coding == "DCTDecode" else "JPEG2000")
        data = file.getvalue()
    elif coding == "ASCIIHexDecode":
        data = pixels.tobytes().hex().encode()
    else:
        data = zlib.compress(as_pil(pixels).convert("CMYK").tobytes())
        facts["ColorSpace"] = Name.DeviceCMYK
    facts = {"ColorSpace": Name.DeviceRGB, "BitsPerComponent": 8} | facts
    return lambda share: document.pdf.make_stream(
        data[: int(share * len(data))], Subtype=Name.Image, Width=128, Height=96, **facts
    )


@pytest.mark.parametrize(
    "coding", ["FlateDecode", "ASCIIHexDecode", "DCTDecode", "JPXDecode", "CCITTFaxDecode"]
)
def test_a_cut_off_picture_is_damaged_and_the_next_page_is_still_judged(document, detector, coding):
    picture = stored_as(document, coding)
    for share in (0.5, 0.9, 1):
        document.page(pictures={"Scan": picture(share)})
    found = [(r.origin.flaw, r.verdict) for r in detector.stream(document.saved())]
    assert found[:2] == [("damaged", "inconclusive: damaged")] * 2 and found[2][0] is None


@pytest.mark.parametrize("facts", [{}, {"DecodeParms": Dictionary(Predictor=1)}])
def test_spare_bytes_after_a_pictures_last_row_change_nothing(document, detector, facts):
    picture = document.picture(pixels := photo(65, 64), **facts)
    picture.Height = 64
    document.page(pictures={"Scan": picture})
    assert np.array_equal(detector.predict(document.saved()).kept_frame.bgr(), pixels[:64])


def test_a_jpeg_whose_colours_the_page_remaps_is_judged_as_shown(document, detector):
    document.page(pictures={"Scan": document.picture(GENUINE, Decode=[1, 0] * 3)})
    shown = detector.predict(document.saved()).kept_frame.bgr()
    assert np.abs(255 - shown.astype(int) - read_picture(GENUINE)).mean() < 1


def test_a_locked_file_is_read_unless_it_needs_a_password(document, detector):
    document.page(SCAN + SUM).Annots = [Dictionary(Subtype=Name.Square, Rect=[0, 500, 9, 509])]
    locked = document.saved(encryption=pikepdf.Encryption(owner="x", user=""))
    assert detector.predict(locked).verdict == OVERLAID
    with pytest.raises(InputError, match="needs a password"):
        detector.predict(document.saved(encryption=pikepdf.Encryption(owner="x", user="y")))


def test_hundreds_of_stacked_pictures_are_not_each_drawn_hundreds_of_times(document, monkeypatch):
    from srmgap.frames.pdf import layers
    from srmgap.frames.pdf.document import read_pages

    draw, trials = layers.Layers._draw, []
    monkeypatch.setattr(layers.Layers, "_draw", lambda *given: trials.append(1) or draw(*given))
    steps = (f"q 40 0 0 40 {n % 20} {n // 20} cm /Scan Do Q " for n in range(300))
    document.page("".join(steps), {"Scan": document.picture(photo(32, 32))})
    doubts = [page.doubt for page in read_pages(Path(document.saved()))]
    assert doubts == ["overlaid"] * 299 + [None] and len(trials) < 10


def test_a_drawing_that_refers_to_itself_ends(document, verdicts):
    loop = document.form("/Loop Do")
    loop.Resources.XObject.Loop = loop
    document.page(SCAN + "/Loop Do", {"Loop": loop})
    assert verdicts() == [CLEAN]
