"""What a detector returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from marinedet.boxes import to_centres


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

    def plot(self) -> np.ndarray:
        """An annotated BGR copy of the picture."""
        from marinedet.media.draw import draw_boxes

        texts = [f"{found['name']} {found['confidence']:.2f}" for found in self.summary()]
        return draw_boxes(self.orig_img, self.boxes.xyxy, self.boxes.cls, texts)
