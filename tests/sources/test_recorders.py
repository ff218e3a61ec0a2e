"""What video recorders write: Dahua's and Hikvision's files, HLS, and RTSP over UDP."""

import io
import os
import re
import struct
from pathlib import Path

import av
import pytest

from srmgap import InputError
from support.pictures import ffmpeg, photo, write_video
from support.servers import RtspCamera, serving

FRAMES = 15


@pytest.fixture
def clip():
    return write_video("clip.mp4", [photo(64, 96, seed) for seed in range(FRAMES)])


def scores(detector, source, **options):
    return [(result.score, result.origin.flaw) for result in detector.stream(source, **options)]


def dahua(clip):
    """Each frame lies between a header and a trailer, as FFmpeg's reader describes them."""
    ffmpeg("-i", clip, "-c", "copy", "bare.h264")
    size_and_codec, parts = bytes([0x80, 0, 96 // 8, 64 // 8, 0x81, 0, 8, 25]), []
    with av.open("bare.h264") as bare:
        for number, packet in enumerate(packet for packet in bare.demux() if packet.size):
            kind, length = 0xFD if packet.is_keyframe else 0xFC, packet.size + 40
            facts = kind, number, length, 0x60D2C000, 40 * number, len(size_and_codec)
            header = b"DHAV" + struct.pack("<B3xIIIHBx", *facts) + size_and_codec
            parts.append(header + bytes(packet) + b"dhav" + struct.pack("<I", length))
    return b"".join(parts)


def hikvision(clip):
    ffmpeg("-i", clip, "-c", "copy", "-bsf:v", "h264_mp4toannexb", "-f", "vob", "program")
    program = Path("program").read_bytes()
    is_h264 = bytes.fromhex("000001bc000ee0ff000000041be20000f4dcbd45")  # the map of its streams
    return b"IMKH\1\1\0\0\2\0\0\1".ljust(40, b"\0") + program[:14] + is_h264 + program[14:]


@pytest.mark.parametrize("recorded", [dahua, hikvision])
def test_a_recorders_file_gives_the_same_scores_as_its_video(detector, clip, recorded):
    Path("export.mp4").write_bytes(content := recorded(clip))
    assert scores(detector, "export.mp4") == scores(detector, clip)
    assert scores(detector, io.BytesIO(content)) == scores(detector, clip)
    Path("cut.mp4").write_bytes(content[: len(content) * 7 // 10])
    with pytest.raises(InputError, match=r"cut off|damaged"):
        scores(detector, "cut.mp4")


def playlist(clip, layout):
    os.mkdir("hls")
    if layout == "afresh":  # each segment counts its packets from 0
        options = "-f segment -segment_time 0.2 -segment_list hls/a.m3u8 hls/a%d.ts"
    else:
        options = (
            f"-f hls -hls_time 0.2 -hls_list_size 0 {layout} -master_pl_name all.m3u8 hls/a.m3u8"
        )
    ffmpeg("-i", clip, "-c", "copy", *options.split())
    return "hls/a.m3u8" if layout == "afresh" else "hls/all.m3u8"


def from_disk(request):
    content = Path(request.path[1:]).read_bytes()
    if span := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"] or ""):
        return request.reply(content[int(span[1]) : int(span[2]) + 1], 206)
    return request.reply(content)


@pytest.mark.parametrize(
    "layout",
    ["", "afresh", "-hls_segment_type fmp4", "-hls_segment_type fmp4 -hls_flags single_file"],
)
def test_a_finished_playlist_is_one_video_on_disk_in_a_folder_or_served(detector, clip, layout):
    name, expected = playlist(clip, layout), scores(detector, clip)
    assert scores(detector, name) == scores(detector, "hls") == expected
    with serving(from_disk) as host:
        assert scores(detector, f"http://{host}/{name}") == expected


def test_a_missing_segment_is_an_error_after_the_rest_is_judged(detector, clip):
    name, results = playlist(clip, ""), []
    os.remove("hls/a1.ts")
    with pytest.raises(InputError, match=r"1 of its segments are missing, from a1\.ts"):
        results.extend(detector.stream(name))
    assert len(results) == FRAMES - 5


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("#EXTINF:1,\n../clip.mp4", "outside its own folder"),
        ("#EXTINF:1,\nhttp://{host}/clip.mp4", "outside its own folder"),
        ('#EXT-X-KEY:METHOD=AES-128,URI="key"\n#EXTINF:1,\na.ts', "encrypted"),
        ("#EXT-X-STREAM-INF:BANDWIDTH=1\na.m3u8", "not a video"),
        ("#EXTINF:soon,\na.ts", "malformed"),
    ],
)
def test_a_playlist_opens_nothing_but_its_own_segments(detector, clip, lines, message):
    os.mkdir("hls")
    with serving((asked := []).append) as host:
        Path("hls/a.m3u8").write_text(f"#EXTM3U\n#EXT-X-VERSION:3\n{lines}\n".format(host=host))
        with pytest.raises(InputError, match=message):
            scores(detector, "hls")
    assert not asked


@pytest.mark.parametrize(
    "options", [{"transport": "udp"}, {"hls": "mpegts"}, {"hls": "lowLatency"}], ids=str
)
def test_a_live_camera(detector, deadline, tmp_path, options):
    (camera := RtspCamera(tmp_path, **options)).start()
    try:
        results = list(detector.stream(camera.url, max_frames=45, stop=deadline))
    finally:
        camera.stop()
    assert len(results) == 45 and not any(result.origin.flaw for result in results)
    assert results[-1].frame < 300  # and so more than one frame of each segment was judged
