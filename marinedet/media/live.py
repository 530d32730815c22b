"""Live sources: always the newest frame, and an event whenever the source is lost or comes back."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer

from marinedet.errors import MarinedetError
from marinedet.media.cameras import Feed, network_feed, open_url, reason_of, webcam_feed
from marinedet.media.frames import Frame, SourceEvent
from marinedet.media.images import BadImageError
from marinedet.media.sources import Stream
from marinedet.media.video import recorded_frames

BACK_OFF = (0.2, 0.5, 1, 2, 4, 8)  # seconds before each new attempt; the last repeats
FIRST_FRAME_TIMEOUTS = 3  # a new connection must also wait for a key frame
POLL_SECONDS = 0.1


class Connection:
    """Drains a feed in a thread, and keeps only its newest frame."""

    def __init__(self, connect: Callable[[], Feed], timeout: float, stop: threading.Event) -> None:
        self.frames = 0  # that have arrived
        self._timeout, self._stop = timeout, stop
        self._deadline = time.monotonic() + FIRST_FRAME_TIMEOUTS * timeout
        self._newest: tuple[int, float, Callable[[], np.ndarray]] | None = None
        self._failure: str | None = None
        self._changed, self._closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._drain, args=(connect,), daemon=True)
        self._thread.start()

    def _drain(self, connect: Callable[[], Feed]) -> None:
        try:
            with closing(connect()) as feed:
                for arrived, picture in feed:
                    if self._closed:
                        return
                    with self._changed:
                        if picture is not None:
                            self._newest, self._deadline = (self.frames, arrived, picture), arrived + self._timeout
                            self._changed.notify()
                        self.frames += arrived > 0
        except Exception as error:
            with self._changed:
                self._failure = reason_of(error)
                self._changed.notify()

    def newest(self) -> tuple[int, float, np.ndarray] | None:
        """The number, arrival and picture of a frame not yet taken. None once told to stop."""
        with self._changed:
            while self._newest is None and not self._stop.is_set():
                if self._failure or time.monotonic() > self._deadline:
                    raise ConnectionError(self._failure or f"no frame for {self._timeout:g} s")
                self._changed.wait(POLL_SECONDS)
            taken, self._newest = self._newest, None
        return None if taken is None or self._stop.is_set() else (taken[0], taken[1], taken[2]())

    def close(self) -> None:
        self._closed = True
        self._thread.join(0.5)  # one that is stuck in a driver is left behind


@dataclass(frozen=True)
class Watch:
    timeout: float  # seconds without a frame, after which a source is lost
    reconnect: float | None  # seconds to keep trying for; None is for ever
    stride: int
    stop: threading.Event

    def _live(self, name: str, connect: Callable[[], Feed]) -> Iterator[Frame | SourceEvent | None]:
        began, earlier, last, lost_at = time.monotonic(), 0, -1, None
        pauses = iter(BACK_OFF)
        while not self.stop.is_set():
            with closing(Connection(connect, self.timeout, self.stop)) as connection:
                try:
                    while taken := connection.newest():
                        index, arrived, image = earlier + taken[0], *taken[1:]
                        if lost_at is not None:
                            yield SourceEvent("source_restored", name)
                            lost_at = None
                        if last < 0 or index - last >= self.stride:
                            dropped, last = index - last - 1, index
                            yield Frame(image, name, None, index, arrived - began, dropped=dropped, arrived=arrived)
                    return
                except ConnectionError as error:
                    reason = str(error)
            earlier += connection.frames
            if last < 0 and not self.reconnect:  # its address or password is probably wrong
                raise MarinedetError(f"Cannot open {name}: {reason}. To wait for it instead, give reconnect=SECONDS.")
            if lost_at is None:
                lost_at, pauses = time.monotonic(), iter(BACK_OFF)
                yield SourceEvent("source_lost", name, reason)
            if self.reconnect is not None and time.monotonic() - lost_at >= self.reconnect:
                raise MarinedetError(f"{name} was lost, and not back within {self.reconnect:g} s: {reason}.")
            for _ in range(round(next(pauses, BACK_OFF[-1]) / POLL_SECONDS)):
                if not self.stop.wait(POLL_SECONDS):
                    yield None

    def stream(self, source: Stream) -> Iterator[Frame | SourceEvent | None]:
        """None is a moment of waiting for a lost source, in which a window can see to its keys."""
        address = source.address
        if isinstance(address, int):
            yield from self._live(source.name, lambda: webcam_feed(address))
            return
        opened = []
        if address.startswith("http"):
            with suppress(av.FFmpegError):  # the next attempt reports it
                opened.append(open_url(address, self.timeout))
        if not (opened and _is_file(opened[0])):
            yield from self._live(
                source.name, lambda: network_feed(opened.pop() if opened else open_url(address, self.timeout))
            )
            return
        try:
            with opened[0] as container:
                yield from recorded_frames(container, source.name, None, self.stride)
            return
        except av.FFmpegError as error:
            reason = reason_of(error)
        raise BadImageError(f"Cannot read {source.name}: {reason}.")  # out here, so no traceback shows the password


def _is_file(container: InputContainer) -> bool:
    """A file on a web server has an end, and every frame of it counts."""
    return bool(container.duration) or (bool(container.size) and container.format.name not in ("hls", "mpjpeg"))
