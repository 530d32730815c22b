"""What every runtime offers."""

from typing import Protocol

import numpy as np


class Backend(Protocol):
    description: str
    batch: int  # the most images to give it at once
    size: tuple[int, int] | None  # the one (H, W) that it takes, if it takes no other

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """uint8 BGR (B, H, W, 3) -> class scores (B, N, K), and boxes (B, N, 4) as corners in input pixels."""
