"""Servers on loopback that play the part of a camera."""

import socket
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np

PASSWORD = "s3cr3tWord"
BITS = 16


def numbered(number, width, height):
    """A frame whose stripes spell its number."""
    stripes = np.uint8([255 * (number >> bit & 1) for bit in range(BITS)])
    return cv2.resize(np.dstack([stripes[None]] * 3), (width, height), interpolation=cv2.INTER_NEAREST)


def number_of(image):
    stripes = cv2.resize(image[..., 0], (BITS, 1), interpolation=cv2.INTER_AREA)[0]
    return sum(int(value > 127) << bit for bit, value in enumerate(stripes))


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class RtspCamera:
    """MediaMTX, with an H.264 publisher. `sent` is the number of the latest frame."""

    def __init__(self, program, folder, fps=25):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.url = f"rtsp://crew:{PASSWORD}@127.0.0.1:{self.port}/bow"
        self.sent, self._program, self._fps, self._config = 0, program, fps, Path(folder, "mediamtx.yml")
        others = "".join(f"{name}: false\n" for name in ("rtmp", "hls", "webrtc", "srt"))
        self._config.write_text(
            f"logLevel: error\nrtspAddress: 127.0.0.1:{self.port}\nrtspTransports: [tcp]\n{others}"
            f"authInternalUsers:\n- user: crew\n  pass: {PASSWORD}\n  permissions: [action: publish, action: read]\n"
            "paths:\n  bow:\n"
        )

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self, width=320, height=192):
        self.server = subprocess.Popen([self._program, self._config], stdout=subprocess.DEVNULL)
        wait_for(self._listens)
        self._stop, before = threading.Event(), self.sent
        self._thread = threading.Thread(target=self._publish, args=(width, height), daemon=True)
        self._thread.start()
        wait_for(lambda: self.sent > before + 2)

    def _publish(self, width, height):
        options = {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(self.url, "w", "rtsp", container_options=options) as container:
            stream = container.add_stream("libx264", self._fps, {"preset": "ultrafast", "tune": "zerolatency"})
            stream.width, stream.height, stream.gop_size = width, height, 10
            began, count = time.monotonic(), 0
            while not self._stop.wait(max(0, began + count / self._fps - time.monotonic())):
                frame = av.VideoFrame.from_ndarray(numbered(self.sent + 1, width, height), "bgr24")
                frame.pts, frame.time_base, count = count, Fraction(1, self._fps), count + 1
                container.mux(stream.encode(frame))
                self.sent += 1

    def kill(self):
        self._stop.set()
        self.server.kill()
        self.server.wait()
        self._thread.join()


class WebCamera(ThreadingHTTPServer):
    """Motion JPEG at /live, which sends nothing while `frozen`; and `files` by their paths."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.size, self.frozen, self.files = f"http://127.0.0.1:{self.server_port}", (160, 96), False, {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *details):
        pass

    def do_GET(self):
        path = self.path.partition("?")[0]
        if path != "/live" and path not in self.server.files:
            return self.send_error(404)
        self.send_response(200)
        if path in self.server.files:
            self.send_header("Content-Length", len(self.server.files[path]))
            self.end_headers()
            return self.wfile.write(self.server.files[path])
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            for number in range(2000):
                jpeg = cv2.imencode(".jpg", numbered(number, *self.server.size))[1].tobytes()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                self.wfile.write(b"" if self.server.frozen else head + jpeg + b"\r\n")
                time.sleep(0.02)
