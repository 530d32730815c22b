"""What a detector returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from marinedet.boxes import to_centres

CROP_MARGIN = 0.05  # of the box, on each side


@dataclass(frozen=True)
class Boxes:
    """Detections, most confident first. Index them with a number, a slice or a mask."""

    xyxy: np.ndarray  # (N, 4) corners, in pixels of the upright image
    conf: np.ndarray  # (N,)
    cls: np.ndarray  # (N,)

    @classmethod
    def none(cls) -> "Boxes":
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64))

    @property
    def xywh(self) -> np.ndarray:
        """Centre, width and height."""
        return to_centres(self.xyxy)

    def __len__(self) -> int:
        return len(self.conf)

    def __getitem__(self, index: Any) -> "Boxes":
        index = [index] if isinstance(index, int | np.integer) else index
        return Boxes(self.xyxy[index], self.conf[index], self.cls[index])


@dataclass(frozen=True)
class Results:
    """The detections in one picture."""

    boxes: Boxes
    names: dict[int, str]
    orig_img: np.ndarray = field(repr=False)  # BGR
    path: Path | None = None
    frame: int = 0
    source: str = ""  # the path as text, or a stream's name with no password
    timestamp: float = 0.0  # Unix time at which the picture was read, or reached this computer
    position: float | None = None  # seconds into a video, or since a stream was first opened
    fps: float | None = None  # of a video
    done: float = 1.0  # share of its file that has been read
    age: float | None = None  # live only: seconds from the frame's arrival to this result
    dropped: int | None = None  # live only: frames passed over since the result before
    heatmap: np.ndarray | None = field(default=None, repr=False)  # (H, W) from 0 to 1

    @property
    def orig_shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.orig_img.shape[0], self.orig_img.shape[1]

    def __len__(self) -> int:
        return len(self.boxes)

    def summary(self) -> list[dict[str, Any]]:
        return [
            {
                "name": self.names[label],
                "class": label,
                "confidence": round(confidence, 5),
                "box": {key: round(value, 2) for key, value in zip(("x1", "y1", "x2", "y2"), box, strict=True)},
            }
            for box, confidence, label in zip(
                self.boxes.xyxy.tolist(), self.boxes.conf.tolist(), self.boxes.cls.tolist(), strict=True
            )
        ]

    def record(self) -> dict[str, Any]:
        """A line of predictions.jsonl."""
        height, width = self.orig_shape
        times = {"timestamp": self.timestamp, "position": self.position, "age": self.age, "dropped": self.dropped}
        known = {key: round(value, 4) for key, value in times.items() if value is not None}
        place = {"source": self.source, "frame": self.frame, "width": width, "height": height}
        return place | known | {"detections": self.summary()}

    def crops(self) -> list[np.ndarray]:
        """The pixels of each detection, with a small margin."""
        margins = 2 + CROP_MARGIN * self.boxes.xywh[:, 2:]
        windows = (self.boxes.xyxy + np.hstack([-margins, margins])).round().clip(min=0).astype(int)
        return [self.orig_img[top:bottom, left:right] for left, top, right, bottom in windows.tolist()]

    def plot(self) -> np.ndarray:
        """An annotated BGR copy of the picture."""
        from marinedet.media.draw import draw_boxes, with_heat

        texts = [f"{found['name']} {found['confidence']:.2f}" for found in self.summary()]
        picture = self.orig_img if self.heatmap is None else with_heat(self.orig_img, self.heatmap)
        return draw_boxes(picture, self.boxes.xyxy, self.boxes.cls, texts)
