"""What a source gives: frames and, if it is live, news of its connection."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Frame:
    image: np.ndarray = field(repr=False)  # upright BGR
    source: str = ""  # a path, or a live source's name with no password
    path: Path | None = None
    index: int = 0  # within its video or stream, counting the frames that were skipped
    position: float | None = None  # seconds into the video, or since the stream was first opened; None for a still
    fps: float | None = None  # the rate that a video declares
    done: float = 1.0  # share of its file that has been read
    dropped: int | None = None  # live frames passed over since the one before; None if the source is not live
    arrived: float = field(default_factory=time.monotonic)

    @property
    def age(self) -> float:
        """Seconds since it reached this computer."""
        return time.monotonic() - self.arrived


@dataclass(frozen=True)
class SourceEvent:
    """A live source was lost, or is back. Between the two, nothing is known of the sea."""

    event: Literal["source_lost", "source_restored"]
    source: str
    reason: str = ""
    timestamp: float = field(default_factory=time.time)
