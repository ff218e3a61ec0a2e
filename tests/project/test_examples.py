import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from PIL import Image

from support.pictures import GENUINE, ROOT, SPLICED, incident, write_video


def example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.check_output(command, text=True, timeout=100).splitlines()


def test_capture_loop():
    lines = example("capture_loop.py", write_video("a.mp4", incident()))
    assert [line.split()[0] for line in lines] == ["alarm_start", "alarm_end"]


def test_several_cameras():
    videos = write_video("a.mp4", incident(6, 0, 0)), write_video("b.mp4", incident(0, 6, 0))
    assert example("several_cameras.py", *videos) == ["b.mp4: alarm_start at frame 4, tampered"]


def test_check_upload():
    Path("empty.jpg").touch()
    lines = example("check_upload.py", GENUINE, SPLICED, "empty.jpg")
    assert [line.partition(":")[0] for line in lines] == [
        "no evidence of tampering",
        "send for review",
        "refuse",
    ]


@pytest.fixture
def without_extras(monkeypatch):
    """Gives a PDF and the start of a HEIC, which no child process can now read."""
    os.mkdir("absent")
    for name in ("pikepdf", "pillow_heif"):
        Path(f"absent/{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("absent"), prepend=os.pathsep)
    Image.open(GENUINE).save("a.pdf")
    Path("a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    return "a.pdf", "a.heic"


def test_check_upload_says_what_it_cannot_check(without_extras):
    pdf, heic = example("check_upload.py", *without_extras)
    assert pdf.startswith("cannot check") and "[pdf]" in pdf and "[heic]" in heic


@pytest.fixture
def service(without_extras, monkeypatch):
    pytest.importorskip("fastapi")
    monkeypatch.setenv("MAX_UPLOAD_BYTES", "200000")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = f"--fd {listener.fileno()} --log-level error upload_service:app --app-dir"
        command = [sys.executable, "-m", "uvicorn", *options.split(), ROOT / "examples"]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            yield listener.getsockname()
            server.terminate()


def test_upload_service(service):
    def post(content):
        url = "http://{}:{}/check".format(*service)
        return httpx2.post(url, files={"file": content}, timeout=100, trust_env=False)

    uploads = [path.read_bytes() for path in (GENUINE, SPLICED, Path("a.pdf"))] + [b"words"]
    with ThreadPoolExecutor() as pool:
        genuine, spliced, pdf, words = pool.map(post, uploads)
    assert [reply.json()["tampered"] for reply in (genuine, spliced)] == [False, True]
    assert (pdf.status_code, words.status_code) == (415, 422) and "not a picture" in words.text

    # Neither body is ever finished, so the answer shows that the service did not wait for it.
    head = b"POST /check HTTP/1.1\r\nHost: a\r\nContent-Type: multipart/form-data; boundary=b\r\n"
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    chunk = b"%x\r\n%b\r\n" % (200_001, part.ljust(200_001))
    for rest in (b"Content-Length: 200001\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n" + chunk):
        with socket.create_connection(service, timeout=60) as connection:
            connection.sendall(head + rest)
            assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.gpu
def test_pycuda_loop(srmgap):
    pytest.importorskip("pycuda")
    assert srmgap("export", "--format", "cuda").status == 0
    lines = example("pycuda_loop.py", write_video("a.mp4", incident(1, 1, 0)))
    assert lines == ["no evidence of tampering", "tampered"]


def test_capture_loop_says_when_it_cannot_open_its_source():
    with pytest.raises(subprocess.CalledProcessError):
        example("capture_loop.py", "none.mp4")
