"""Writing H.264 video that stays playable however its writer ends."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

TICK = Fraction(1, 90_000)
KEY_SECONDS = 2
# Fragments are each playable, so a power cut loses only the last. Closing turns them into an ordinary MP4.
MUXER = {"movflags": "hybrid_fragmented", "frag_duration": str(KEY_SECONDS * 10**6), "flush_packets": "1"}
ENCODER = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "x264-params": "colormatrix=smpte170m"}


class Recording:
    """One file of one frame size. Frames keep their own times, so it plays at true speed even when some are missing."""

    def __init__(self, path: Path, first: np.ndarray, start: float, fps: float | None) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.shape, self.start, self._last = first.shape, start, -1
        self._container = av.open(f"file:{path.absolute()}", "w", "mp4", container_options=MUXER)
        rate = Fraction(fps or 25).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, ENCODER, time_base=TICK)
        assert isinstance(self._stream, av.VideoStream)
        self._stream.height, self._stream.width = (side + side % 2 for side in first.shape[:2])  # as 4:2:0 needs
        self._stream.pix_fmt, self._stream.gop_size = "yuv420p", max(1, round(KEY_SECONDS * rate))

    def write(self, image: np.ndarray, position: float) -> None:
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p")  # type: ignore[arg-type]
        self._last = max(self._last + 1, round((position - self.start) / TICK))
        frame.pts, frame.time_base = self._last, TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
