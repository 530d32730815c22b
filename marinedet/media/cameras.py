"""One connection to a webcam or a network stream, as a feed of frames that are decoded but not yet converted."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from marinedet.media.video import upright, video_stream

# A frame's arrival, by time.monotonic, and a way to get its picture; None for one that was not decoded.
Feed = Generator[tuple[float, Callable[[], np.ndarray] | None], None, None]
MAX_BACKLOG = 0.5  # seconds; a decoder further behind than this skips to the next key frame


def reason_of(error: Exception) -> str:
    """FFmpeg's full message repeats the URL, password and all."""
    if isinstance(error, av.error.ExitError):
        return "timed out"
    return str(getattr(error, "strerror", None) or (error if type(error) is ConnectionError else type(error).__name__))


def open_url(url: str, timeout: float) -> InputContainer:
    # Over TCP no packet is lost, and so no picture is smeared. Probing only delays the first frame.
    options = (
        {"rtsp_transport": "tcp", "analyzeduration": "100000", "fpsprobesize": "0"} if url.startswith("rtsp") else {}
    )
    return av.open(url, container_options=options, timeout=timeout, metadata_errors="ignore")


def network_feed(container: InputContainer) -> Feed:
    """Packets are received in a thread of their own, so their true arrival is known and no socket backs up."""
    packets: SimpleQueue[tuple[float, av.Packet] | Exception] = SimpleQueue()
    leaving, left = threading.Event(), threading.Event()
    stream, converter, skipping = video_stream(container), VideoReformatter(), False

    aspect = stream.sample_aspect_ratio

    def receive() -> None:
        try:
            for packet in container.demux():
                if leaving.is_set():
                    break
                if packet.stream_index == stream.index and packet.size:
                    packets.put((time.monotonic(), packet))
            packets.put(ConnectionError("the stream ended"))
        except Exception as error:
            packets.put(error)
        left.wait()  # the decoder belongs to the container
        container.close()

    threading.Thread(target=receive, daemon=True).start()
    try:
        while not isinstance(item := _next(packets), Exception):
            if item is None:
                yield 0.0, None  # lets the caller give up on a stream that sends only sound
                continue
            arrived, packet = item
            skipping = time.monotonic() - arrived > MAX_BACKLOG or (skipping and not packet.is_keyframe)
            frames = []
            with suppress(av.FFmpegError):  # joining between key frames, or one damaged packet
                frames = [] if skipping else packet.decode()
            for frame in frames:
                yield arrived, partial(upright, frame, converter, aspect)
            if skipping:
                yield arrived, None
        raise ConnectionError(reason_of(item))  # a new one: `item` would form a cycle that keeps FFmpeg's threads
    finally:
        leaving.set()
        left.set()


def _next(packets: SimpleQueue) -> "tuple[float, av.Packet] | Exception | None":
    with suppress(Empty):
        return packets.get(timeout=1)
    return None


def webcam_feed(number: int) -> Feed:
    level = cv2.utils.logging.getLogLevel()
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # every backend that it tries complains
    camera = cv2.VideoCapture(number)
    cv2.utils.logging.setLogLevel(level)
    try:
        if not camera.isOpened():
            raise ConnectionError("there is no such camera, or another program is using it")
        while (image := camera.read()[1]) is not None:
            yield time.monotonic(), partial(np.asarray, image)
        raise ConnectionError("the camera stopped")
    finally:
        camera.release()
