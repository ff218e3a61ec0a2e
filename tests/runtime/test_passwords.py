from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srmgap.system.text import without_passwords

MARK = "QZ"
secrets = st.lists(st.text("ab1 @:/?#&=;%+.-", max_size=3), min_size=2, max_size=4).map(MARK.join)
FORMS = [
    "{scheme}user:{secret}@host:554/stream",
    "{scheme}me@example.org:{secret}@host/stream?channel=1",
    "{scheme}host/stream?sig={secret}",
    "{scheme}user:{secret}@host/stream?a=1&anything={secret}&b=2",
    "{scheme}host/user=admin&password={secret}",
    "{scheme}host/stream;session={secret}",
    "rtsp://host/live/{secret}/main",
    'rtspsrc location={scheme}host user-pw="{secret}" ! decodebin',
]


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(FORMS),
    st.sampled_from(["rtsp://", "HTTPS://", "rtps://", "rtsp:/", "rtsp//", "rtsp:", ""]),
    secrets,
)
def test_no_part_of_a_secret_shows_however_it_is_written(form, scheme, secret):
    assert MARK not in without_passwords(form.format(scheme=scheme, secret=secret))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rtsp://admin:pw@cam.local:554/h264/main", "rtsp://***@cam.local:554/h264/main"),
        ("https://[::1]/a.jpg?sig=abc", "https://[::1]/a.jpg?***"),
        ("rtsps://nvr:7441/Ab3dEf6hIj9lMn2p", "rtsps://nvr:7441/***"),
        ("rtsp://admin:half", "rtsp://***"),  # the shell split it at a space
        (
            "rtsp://cam/admin/hunter/Streaming/Channels/101",
            "rtsp://cam/***/***/Streaming/Channels/101",
        ),
        ("rtsp://cam/live/4821", "rtsp://cam/live/***"),
        ("http://cam/hls/sesame.m3u8", "http://cam/hls/***"),
        ("https://site/x7Kq/IMG_0042.jpg", "https://site/***/IMG_0042.jpg"),
        ("https://site/photos/9f3c-41d2.jpg", "https://site/photos/***.jpg"),
        ("photos/icon@2x.png", "photos/icon@2x.png"),
        ("csi://0", "csi://0"),
    ],
)
def test_enough_shows_to_tell_which_source_it_is(source, shown):
    assert without_passwords(source) == shown


@pytest.mark.parametrize(
    "arguments",
    [
        ["user:QZ QZ@127.0.0.1/a"],
        ["rtps://a@b:QZ@127.0.0.1/a"],
        ["a.jpg", "--every", "rtsp://a:QZ@127.0.0.1"],
        ["a.jpg", "--url=http://127.0.0.1/?sig=QZ"],
    ],
)
def test_errors_and_records_hide_them(srmgap, arguments):
    outcome = srmgap("predict", *arguments, "--json")
    assert outcome.status and MARK not in outcome.out + outcome.err


@pytest.mark.parametrize(
    "name",
    ["cam/12:30:01.jpg", "12:30:01.mp4", "day=5/a.png", r"C:\me@home\a.tif", "a/1:2@3/b.pdf"],
)
def test_a_file_that_is_gone_keeps_its_name(name):
    assert without_passwords(name) == name


def test_a_real_file_keeps_its_name():
    Path("a:b@c?d=e").touch()
    assert without_passwords("a:b@c?d=e") == "a:b@c?d=e"
