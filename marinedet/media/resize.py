"""The one resize, shared by training and inference, and the way from a picture to a network's input and back."""

from dataclasses import dataclass

import cv2
import numpy as np

from marinedet.boxes import clip
from marinedet.card import ImageSize, ResizeMode

STRIDE = 32
MIN_SIDE = 64


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Antialiased, and quick: exact halvings by averaging, then one bilinear step of less than two."""
    while True:
        rows, columns = image.shape[:2]
        half_width = columns // 2 if columns >= 2 * width else columns
        half_height = rows // 2 if rows >= 2 * height else rows
        if (half_width, half_height) == (columns, rows):
            return image if (width, height) == (columns, rows) else cv2.resize(image, (width, height))
        image = cv2.resize(image, (half_width, half_height))  # at half size, bilinear is the mean of each 2x2


def rescale(image: np.ndarray, factor: float) -> np.ndarray:
    return resize(image, max(1, round(image.shape[1] * factor)), max(1, round(image.shape[0] * factor)))


def padded_side(side: float) -> int:
    return max(MIN_SIDE, -(-round(side) // STRIDE) * STRIDE)


@dataclass(frozen=True)
class Placement:
    """Where a picture goes in a network's input: resized into the top-left corner. Sizes are (width, height)."""

    original: tuple[int, int]
    resized: tuple[int, int]
    canvas: tuple[int, int]

    @classmethod
    def of(cls, width: int, height: int, imgsz: ImageSize, mode: ResizeMode) -> "Placement":
        rows, columns = (imgsz, imgsz) if isinstance(imgsz, int) else imgsz
        if mode == "stretch":
            return cls((width, height), (columns, rows), (columns, rows))
        scale = min(columns / width, rows / height)
        resized = max(1, round(width * scale)), max(1, round(height * scale))
        canvas = (padded_side(resized[0]), padded_side(resized[1])) if isinstance(imgsz, int) else (columns, rows)
        return cls((width, height), resized, canvas)

    @property
    def scale(self) -> float:
        """Input pixels per pixel of the picture; for a stretched one, the mean of both directions."""
        return float(np.divide(self.resized, self.original).prod() ** 0.5)

    def apply(self, image: np.ndarray) -> np.ndarray:
        right, bottom = self.canvas[0] - self.resized[0], self.canvas[1] - self.resized[1]
        return cv2.copyMakeBorder(resize(image, *self.resized), 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=0)

    def restore(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes in the input -> boxes in the original picture, clipped to it."""
        scale = np.divide(self.original, self.resized, dtype=np.float32)
        return clip(boxes * np.tile(scale, 2), *self.original)
