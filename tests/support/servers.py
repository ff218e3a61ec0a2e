"""Cameras on loopback that can be killed and restarted."""

import base64
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, count
from pathlib import Path

import cv2

from support.pictures import photo, program

PASSWORD, ODD_PASSWORD = "s3cret-word", "s3 cr@t/word"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def certificate(name, host="127.0.0.1"):
    """The paths of a new self-signed certificate and its key."""
    paths = Path(f"{name}.pem").absolute(), Path(f"{name}.key").absolute()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj"
    names = [f"/CN={name}", "-addext", f"subjectAltName=IP:{host}"]
    command = [program("openssl"), *request.split(), *names, "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(command, check=True, capture_output=True)
    return paths


class MjpegCamera:
    """It also serves `files`, by their paths, to a client that has the password."""

    def __init__(self, folder=None, certificate=None):
        self._port, self.viewers, self.stalled = free_port(), 0, False
        self._certificate, self.files, self.first_frame_after = certificate, {}, 0
        self.frames = [cv2.imencode(".jpg", photo(96, 128, n))[1].tobytes() for n in range(5)]
        self.url = f"http{'s' * bool(certificate)}://user:{PASSWORD}@127.0.0.1:{self._port}/video"

    def start(self):
        camera, self._stopping = self, threading.Event()
        stopping, frames = self._stopping, self.frames

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if self.path in camera.files:
                    self.send_file(camera.files[self.path])
                else:
                    self.send_frames()

            def send_file(self, content):
                expected = "Basic " + base64.b64encode(f"me@home:{ODD_PASSWORD}".encode()).decode()
                is_allowed = self.headers["Authorization"] == expected
                self.send_response(200 if is_allowed else 401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.send_header("Content-Length", len(content) * is_allowed)
                self.end_headers()
                self.wfile.write(content * is_allowed)

            def send_frames(self):
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                camera.viewers += 1
                stopping.wait(camera.first_frame_after)
                with suppress(OSError):
                    for number in count():
                        if stopping.wait(0.02):
                            break
                        frame = frames[number % len(frames)]
                        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                        self.wfile.write(
                            b"" if camera.stalled else head % len(frame) + frame + b"\r\n"
                        )
                camera.viewers -= 1

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self._certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()


class RtspCamera:
    """It speaks RTSP over one transport alone, and wants the password."""

    def __init__(self, folder, certificate=None, transport="tcp", hls=None):
        self._port, self._folder, self._transport = free_port(), folder, transport
        self._programs = program("mediamtx"), program("ffmpeg")
        self.url = self._plain_url = f"rtsp://user:{PASSWORD}@127.0.0.1:{self._port}/camera"
        off = "".join(f"{name}: no\n" for name in ("rtmp", "webrtc", "srt"))
        if hls:
            self.url = f"http://user:{PASSWORD}@127.0.0.1:{(port := free_port())}/camera/index.m3u8"
            off += f"hlsAddress: 127.0.0.1:{port}\nhlsVariant: {hls}\nhlsAlwaysRemux: yes\n"
        else:
            off += "hls: no\n"
        if transport == "udp":
            port = free_port() // 2 * 2  # RTP's is even, and RTCP's is the next
            off += f"rtpAddress: 127.0.0.1:{port}\nrtcpAddress: 127.0.0.1:{port + 1}\n"
        if certificate:
            self.url = f"rtsps://user:{PASSWORD}@127.0.0.1:{(port := free_port())}/camera"
            off += f"rtspEncryption: optional\nrtspsAddress: 127.0.0.1:{port}\n"
            off += "rtspServerCert: {}\nrtspServerKey: {}\n".format(*certificate)
        (folder / "mediamtx.yml").write_text(
            f"{off}rtspAddress: 127.0.0.1:{self._port}\nrtspTransports: [{self._transport}]\n"
            f"authInternalUsers:\n- user: user\n  pass: {PASSWORD}\n"
            "  permissions: [{action: publish}, {action: read}]\npaths:\n  camera:\n"
        )

    def start(self):
        server = subprocess.Popen(self._programs[0], cwd=self._folder, stdout=subprocess.PIPE)
        self._processes = [server]
        assert any(b"[RTSP]" in line for line in server.stdout)
        options = (
            "-v quiet -nostdin -re -f lavfi -i testsrc2=size=160x120:rate=25 -c:v libx264 -g 10 "
            "-preset ultrafast -tune zerolatency -pix_fmt yuv420p -f rtsp "
            f"-rtsp_transport {self._transport}"
        )
        self._processes.append(
            subprocess.Popen([self._programs[1], *options.split(), self._plain_url])
        )
        assert any(b"is publishing" in line for line in server.stdout)

    def stop(self):
        for process in self._processes:
            process.kill()
            process.wait()


@contextmanager
def serving(answer):
    """The address of a server that calls `answer` with each request's handler."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            with suppress(OSError):
                answer(self)

        def reply(self, content=b"", status=200, headers=()):
            """Bytes are sent with their length, and an iterable of them in chunks."""
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            is_whole = isinstance(content, bytes)
            framing = (
                ("Content-Length", len(content)) if is_whole else ("Transfer-Encoding", "chunked")
            )
            self.send_header(*framing)
            self.end_headers()
            for chunk in [content] if is_whole else chain(filter(None, content), [b""]):
                self.wfile.write(chunk if is_whole else b"%x\r\n%b\r\n" % (len(chunk), chunk))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
