"""Logging in to a camera over HTTP, and telling its streams from its files."""

import hashlib
import logging
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from srmgap import InputError
from srmgap.sources import bodies
from support.pictures import CAT, ffmpeg, program
from support.servers import serving

PICTURE = CAT.read_bytes()
BASIC = 'Basic realm="camera"'
TEST_CARD = "-f lavfi -i testsrc2=size=96x64:rate=25 -preset ultrafast -pix_fmt yuv420p -g 25"
FRAGMENTED = "-f mp4 -movflags frag_keyframe+empty_moov"


def digest(more=""):
    return f'Digest realm="a, b", nonce="n1"{more}'


def is_right(request, password):
    """RFC 7616, and RFC 2069 where there is no qop."""
    scheme, _, fields = request.headers["Authorization"].partition(" ")
    if scheme != "Digest":
        return False
    got = parse_keqv_list(parse_http_list(fields))
    name = got["algorithm"].lower()

    def hashed(*parts):
        algorithm = name.removesuffix("-sess").replace("-", "")
        return hashlib.new(algorithm, ":".join(parts).encode()).hexdigest()

    secret = hashed("me", "a, b", password)
    secret = hashed(secret, "n1", got["cnonce"]) if name.endswith("-sess") else secret
    counted = [got["nc"], got["cnonce"], "auth"] if "qop" in got else []
    return got["response"] == hashed(secret, "n1", *counted, hashed("GET", request.path))


def guarded(offers, tries, password="pa#ss"):
    def answer(request):
        if request.path == "/moved":
            return request.reply(status=302, headers=[("Location", "/a.jpg?size=1")])
        if login := request.headers["Authorization"]:
            tries.append(login.split()[0])
        if login and is_right(request, password):
            return request.reply(PICTURE)
        return request.reply(status=401, headers=[("WWW-Authenticate", offer) for offer in offers])

    return serving(answer)


@pytest.mark.parametrize(
    "offers",
    [
        [digest()],
        [digest(', qop="auth", algorithm=MD5-sess')],
        [digest(', qop="auth", algorithm=SHA-256')],
        [digest(', qop="auth-int, auth"')],
        [digest(", qop=auth,auth-int, stale=FALSE")],
        [digest(', qop="auth", algorithm=SHA-512-256'), digest(', qop="auth"')],
        [BASIC, digest(', qop="auth"')],
        [digest(', qop="auth"'), BASIC],
        [f"{BASIC}, {digest()}"],
    ],
)
def test_digest_is_answered_once_and_basic_stays_unsent(detector, offers):
    with guarded(offers, tries := []) as host:
        (result,) = detector.stream(f"http://me:pa%23ss@{host}/moved", wait=0)
        assert result.width == 451 and tries == ["Digest"]
        with pytest.raises(InputError, match="password was refused"):
            next(detector.stream(f"http://me:wrong@{host}/a.jpg"))
        assert tries == ["Digest"] * 2


def test_an_unknown_digest_is_no_reason_to_send_the_password_in_the_clear(detector):
    with guarded([digest(", algorithm=NEW"), BASIC], tries := []) as host:
        with pytest.raises(InputError, match="not supported"):
            next(detector.stream(f"http://me:pw@{host}/a.jpg"))
        assert not tries


def test_a_redirect_takes_the_password_to_no_other_server_and_no_log_shows_a_key(detector, caplog):
    caplog.set_level(logging.INFO)
    with (
        guarded([BASIC], tries := []) as other,
        serving(lambda r: r.reply(status=302, headers=[("Location", f"http://{other}/")])) as host,
        pytest.raises(InputError, match="401") as refusal,
    ):
        next(detector.stream(f"http://me:pw@{host}/a.jpg?key=QZ"))
    assert not tries and "QZ" not in caplog.text + str(refusal.value)


def test_a_hash_in_a_password_works_or_its_spelling_is_explained(detector):
    with guarded([digest()], []) as host:
        assert next(detector.stream(f"http://me:pa#ss@{host}/a.jpg")).width == 451
        # The second reads as this server's address, and then a fragment.
        for login in ("me:wr#ong", f"{host}#x"):
            with pytest.raises(InputError, match="write # as %23"):
                next(detector.stream(f"http://{login}@{host}/a.jpg"))


def slowly(content, pieces=6, seconds=0.03):
    for start in range(0, len(content), size := len(content) // pieces + 1):
        yield content[start : start + size]
        time.sleep(seconds)


@pytest.mark.parametrize("watch_seconds", [0, 5])
@pytest.mark.parametrize("kind", ["application/octet-stream", "image/jpeg", "video/x-motion-jpeg"])
def test_one_picture_in_chunks_is_judged_once(detector, deadline, monkeypatch, kind, watch_seconds):
    monkeypatch.setattr(bodies, "_WATCH_SECONDS", watch_seconds)
    with serving(lambda r: r.reply(slowly(PICTURE), headers=[("Content-Type", kind)])) as host:
        (result,) = detector.stream(f"http://{host}/a", stop=deadline)
    assert result.frame is None and not deadline.is_set()


@pytest.mark.parametrize(
    "container", [FRAGMENTED, "-f mpegts", "-f matroska -live 1", "-f mjpeg -pix_fmt yuvj420p"]
)
def test_a_stream_without_end_is_live_whatever_it_is_called(detector, deadline, container):
    def answer(request):
        options = f"-v quiet -nostdin -re {TEST_CARD} {container} -flush_packets 1 -"
        with subprocess.Popen(
            [program("ffmpeg"), *options.split()], stdout=subprocess.PIPE
        ) as coder:
            with suppress(OSError):
                request.reply(
                    iter(coder.stdout.read1, b""), headers=[("Content-Type", "video/mp4")]
                )
            coder.kill()

    with serving(answer) as host:
        results = list(detector.stream(f"http://{host}/a", max_frames=12, stop=deadline))
    assert len(results) == 12 and all(r.origin.is_live and not r.origin.flaw for r in results)
    if container == FRAGMENTED:  # whose frames come a second's worth at a time
        assert results[-1].frame < 100


@pytest.mark.parametrize("watch_seconds", [0, 5])
def test_a_fragmented_clip_of_no_stated_length_ends_judged_whole(
    detector, deadline, monkeypatch, watch_seconds
):
    monkeypatch.setattr(bodies, "_WATCH_SECONDS", watch_seconds)
    ffmpeg(*f"{TEST_CARD} -frames 9 {FRAGMENTED} a.mp4".split())
    with serving(lambda request: request.reply(slowly(Path("a.mp4").read_bytes()))) as host:
        results = list(detector.stream(f"http://{host}/a", stop=deadline))
    assert [r.frame for r in results if not r.origin.is_live] == list(range(9))
    assert not deadline.is_set() and (len(results) == 9 or not watch_seconds)


def test_a_download_that_breaks_off_is_an_error(detector, deadline):
    def answer(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n" + PICTURE)
        request.close_connection = True

    with serving(answer) as host, pytest.raises(InputError, match="cut off"):
        next(detector.stream(f"http://{host}/a.jpg", stop=deadline))
