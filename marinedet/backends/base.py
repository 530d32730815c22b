"""What every runtime offers."""

from typing import Protocol

import numpy as np


class Backend(Protocol):
    description: str
    batches: bool  # whether several images at once are quicker than one at a time

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """uint8 BGR (B, H, W, 3) -> class scores (B, N, K), and boxes (B, N, 4) as corners in input pixels."""
