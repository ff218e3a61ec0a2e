"""What a file declares. The manifests here are signed with a certificate made for the test."""

import datetime
import io
import os
import socket
import sys
import zlib
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

from srmgap import Detector
from srmgap.checks.declared import scanning
from support.pictures import CAT, SAMPLES, shared

TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"
ERASED = "compositeWithTrainedAlgorithmicMedia"
CAPTURED = {"action": "c2pa.created", "digitalSourceType": TYPES + "digitalCapture"}
MISMATCH = "the file no longer matches its C2PA manifest"


@pytest.fixture(scope="module")
def detector():
    with Detector(copy_move=False) as detector:
        yield detector


def reason(result):
    assert result.tampered == bool(result.reasons)
    return result.reasons.get("declared")


def notes(result):
    return " | ".join(result.notes.get("declared", ()))


def xmp(kind, form='Iptc4xmpExt:DigitalSourceType="{}"/>'):
    inner = f'<rdf:Description xmp:CreatorTool="Eraser 2" {form.format(TYPES + kind)}'
    return f"<x:xmpmeta><rdf:RDF>{inner}</rdf:RDF></x:xmpmeta>".encode()


def saved(format="JPEG", **options):
    Image.open(CAT).crop((0, 0, 160, 128)).save(content := io.BytesIO(), format, **options)
    return content.getvalue()


def png_with(add):
    add(chunks := PngImagePlugin.PngInfo())
    return saved("PNG", pnginfo=chunks)


def as_imagemagick_writes(packet):
    return f"\nxmp\n{len(packet):8}\n{packet.hex(chr(10), -36)}\n"


PACKET = xmp(ERASED)
CARRIERS = {
    "JPEG": lambda: saved(xmp=PACKET),
    "WebP": lambda: saved("WEBP", xmp=PACKET),
    "AVIF": lambda: saved("AVIF", xmp=PACKET),
    "TIFF": lambda: saved("TIFF", tiffinfo={700: PACKET}),
    "PNG": lambda: png_with(lambda c: c.add_itxt("XML:com.adobe.xmp", PACKET)),
    "PNG, compressed": lambda: png_with(
        lambda c: c.add_itxt("XML:com.adobe.xmp", PACKET, zip=True)
    ),
    "PNG, in hex": lambda: png_with(
        lambda c: c.add_text("Raw profile type xmp", as_imagemagick_writes(PACKET), zip=True)
    ),
    "an element": lambda: saved(
        xmp=xmp(ERASED, "><a:DigitalSourceType>\n {}</a:DigitalSourceType>")
    ),
    "a resource": lambda: saved(xmp=xmp(ERASED, "><a:DigitalSourceType rdf:resource='{}'/>")),
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_generative_edit_in_iptc_is_tampering(detector, carrier):
    result = detector.predict(CARRIERS[carrier]())
    assert reason(result).startswith("the file declares partly generated content (IPTC")
    assert result.score == 1


@pytest.mark.parametrize(
    ("kind", "why", "shown"),
    [
        ("trainedAlgorithmicMedia", "the file declares generated content (IPTC, by Eraser 2)", ""),
        ("composite", "the file declares a composite of several pictures (IPTC, by Eraser 2)", ""),
        ("humanEdits", None, "the file declares edits by hand (IPTC, by Eraser 2)"),
        ("computationalCapture", None, ""),
    ],
)
def test_each_kind_of_source(detector, kind, why, shown):
    result = detector.predict(saved(xmp=xmp(kind)))
    assert (reason(result), notes(result)) == (why, shown)


def test_a_declaration_across_two_pieces_of_a_large_file(monkeypatch):
    monkeypatch.setattr(scanning, "_PIECE", 5000)
    assert scanning.scan(io.BytesIO(bytes(4900) + PACKET)).source_types == [TYPES + ERASED]


def test_damaged_xmp_costs_no_verdict():
    chunk = b"iTXtXML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(PACKET)[::-1]
    assert not scanning.scan(io.BytesIO(b"\x89PNG\0\0\1\0" + chunk)).source_types


def test_the_command_gives_the_reason_and_has_a_switch(srmgap):
    Path("erased.jpg").write_bytes(saved(xmp=PACKET))
    (record,) = srmgap("predict", "erased.jpg", "--json").records
    assert record["tampered"] and "partly generated" in record["reasons"]["declared"]
    (record,) = srmgap("predict", "erased.jpg", "--json", "--no-declared").records
    assert not record["tampered"]


@pytest.fixture(scope="module")
def signed():
    c2pa = pytest.importorskip("c2pa")
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    root_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    root, name = (x509.Name.from_rfc4514_string(f"CN={who},O=Test") for who in ("Root", "Signer"))
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(1)
    draft = x509.CertificateBuilder(root, name, key.public_key(), 1, now - day, now + day)
    for extension, is_critical in (
        (x509.BasicConstraints(False, None), True),
        (x509.KeyUsage(True, *[False] * 8), True),
        (x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION]), True),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key()), False),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
    ):
        draft = draft.add_extension(extension, is_critical)
    certificate = draft.sign(root_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    signer = c2pa.Signer.from_callback(
        lambda data: key.sign(data, ec.ECDSA(hashes.SHA256())),
        c2pa.C2paSigningAlg.ES256,
        certificate.decode(),
    )

    def sign(content, *actions, format="image/jpeg", parent=None, remote=None):
        actions = actions if parent else (CAPTURED, *actions)
        builder = c2pa.Builder(
            {
                "claim_generator_info": [{"name": "Editor\x1b 1"}],
                "assertions": [{"label": "c2pa.actions", "data": {"actions": actions}}],
            }
        )
        if parent:
            builder.set_intent(c2pa.C2paBuilderIntent.EDIT)
            builder.add_ingredient({"relationship": "parentOf"}, format, io.BytesIO(parent))
        if remote:
            builder.set_no_embed()
            builder.set_remote_url(remote)
        builder.sign(signer, format, io.BytesIO(content), output := io.BytesIO())
        return output.getvalue()

    return sign


ERASING = {"action": "c2pa.edited", "digitalSourceType": TYPES + ERASED, "softwareAgent": "Eraser"}


@pytest.mark.parametrize("format", ["jpeg", "png", "webp"])
def test_a_generative_edit_in_c2pa_is_tampering(detector, signed, format):
    result = detector.predict(signed(saved(format), ERASING, format=f"image/{format}"))
    assert reason(result) == "the file declares partly generated content (C2PA, by Eraser)"


def test_a_later_crop_does_not_hide_a_generative_edit(detector, signed):
    cropped = signed(saved(), {"action": "c2pa.cropped"}, parent=signed(saved(), ERASING))
    assert "partly generated" in reason(detector.predict(cropped))


def test_a_crop_and_a_colour_change_are_only_shown(detector, signed):
    actions = {"action": "c2pa.cropped"}, {"action": "c2pa.color_adjustments"}
    result = detector.predict(signed(saved(), *actions))
    assert result.verdict == "no evidence of tampering"
    assert "declares a crop, a colour change (C2PA, by Editor 1)" in notes(result)


def test_other_pixels_under_a_manifest_are_tampering(detector, signed):
    original, other, tables = signed(saved(quality=90)), saved(quality=80), b"\xff\xdb\x00\x43\x00"
    swapped = original[: original.rindex(tables)] + other[other.rindex(tables) :]
    assert reason(detector.predict(swapped)) == MISMATCH


def test_a_valid_signature_clears_nothing(detector, signed):
    result = detector.predict(signed((SAMPLES / "retouched-cat.jpg").read_bytes()))
    assert result.tampered and "jpeg_history" in result.fired and "matches" in notes(result)


def test_a_damaged_manifest_is_said_to_be_unread(detector, signed):
    result = detector.predict(signed(saved()).replace(b"jumdc2cl", b"xxxxxxxx"))
    assert "was not read" in notes(result)


def test_without_the_extra_a_manifest_is_said_to_be_unread(detector, signed, monkeypatch):
    content = signed(saved(), ERASING)
    monkeypatch.setitem(sys.modules, "c2pa", None)
    assert "was not read" in (said := notes(detector.predict(content))) and ".[c2pa]" in said
    assert not notes(detector.predict(saved()))


@pytest.mark.parametrize("decoy", [b"", b"jumdc2pa\x00\x11\x00\x10"])
def test_a_remote_manifest_is_not_fetched(detector, signed, decoy):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/manifest.c2pa"
        said = notes(detector.predict(signed(saved(comment=decoy), remote=address)))
        assert ("was not read" if decoy else "was not fetched") in said
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def public_file(name):
    """Of c2pa-org/public-testfiles, whose clone SRMGAP_C2PA_FILES names."""
    clone = os.environ.get("SRMGAP_C2PA_FILES") or shared("public-testfiles")
    pytest.importorskip("c2pa")
    return next(Path(clone, "image", "jpeg").glob(f"*[0-9]-{name}.jp*")).read_bytes()


@pytest.mark.parametrize(
    ("names", "why", "shown"),
    [
        ("C CA CACA camera landscape library", None, "matches its C2PA manifest"),
        ("E-sig-CA E-uri-CA building", None, "is not valid"),
        ("CAI CI CAICA CIE-sig-CA E-clm-CAICAI E-uri-CIE-sig-CA", "a composite", ""),
        ("E-dat-CA XCA XCI", MISMATCH, ""),
    ],
)
def test_the_public_test_files(detector, names, why, shown):
    for name in names.split():
        found = detector.predict(public_file(name)).findings["declared"]
        assert why in found.reason if why else found.reason is None, name
        assert shown in " ".join(found.notes), name


def test_a_file_that_declares_nothing_is_judged_as_its_pixels(detector):
    assert "declared" not in detector.predict(CAT).checks


def test_a_truepic_photo_that_was_changed(detector):
    assert MISMATCH in reason(detector.predict(public_file("camera") + b"\0"))
