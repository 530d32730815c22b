"""The window of `show=True`."""

import subprocess
import sys

import cv2
import numpy as np

from marinedet.errors import MarinedetError
from marinedet.inference.results import Results
from marinedet.media.draw import with_banner
from marinedet.media.frames import SourceEvent
from marinedet.media.resize import rescale

TITLE = "marinedet"
LONG_SIDE = 1280
STILL_MS = 700
CLOSING_KEYS = (ord("q"), 27)


class Window:
    def __init__(self) -> None:
        # Tried in another process, because OpenCV aborts the one in which it finds no display.
        trial = [sys.executable, "-c", "import cv2; cv2.namedWindow('trial')"]
        if subprocess.run(trial, capture_output=True, check=False).returncode:
            raise MarinedetError(
                "show=True needs a display, and an OpenCV that is not the headless build. "
                "Leave it out, and look at the saved pictures or video."
            )
        self._picture: np.ndarray | None = None

    def show(self, news: Results | SourceEvent | None) -> bool:
        """False once the user has pressed q or Esc, or closed the window."""
        if self._picture is not None and not cv2.getWindowProperty(TITLE, cv2.WND_PROP_VISIBLE):
            return False
        if isinstance(news, Results):
            self._picture = rescale(news.plot(), min(1, LONG_SIDE / max(news.orig_shape)))
            cv2.namedWindow(TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
            cv2.imshow(TITLE, self._picture)
            return cv2.waitKey(STILL_MS if news.position is None else 1) not in CLOSING_KEYS
        if (
            self._picture is not None and news and news.event == "source_lost"
        ):  # the last frame must not pass for a live one
            cv2.imshow(TITLE, with_banner(self._picture // 4, "Source lost"))
        return cv2.waitKey(1) not in CLOSING_KEYS

    def close(self) -> None:
        if self._picture is not None:
            cv2.destroyAllWindows()
