"""What every runtime offers."""

import cv2
import numpy as np

Outputs = tuple[np.ndarray, np.ndarray]


class Backend:
    description: str
    batch = 1  # the most images to give it at once
    size: tuple[int, int] | None = None  # the one (H, W) that it takes, if it takes no other
    lanes = 0  # threads that should call it side by side; 0 is the caller's own alone

    def __call__(self, images: np.ndarray) -> Outputs:
        """uint8 BGR (B, H, W, 3) -> class scores (B, N, K), and boxes (B, N, 4) as corners in input pixels."""
        raise NotImplementedError

    def for_throughput(self) -> "Backend":
        """The same model, set to finish many pictures soonest rather than each one."""
        return self


def as_graph_input(images: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """uint8 BGR (B, H, W, 3) -> an exported graph's input: float32 RGB (B, 3, H, W) in [0, 1]."""
    out = np.empty((len(images), 3, *images.shape[1:3]), np.float32) if out is None else out
    for image, planes in zip(images, out, strict=False):
        for channel, plane in zip(cv2.split(image)[::-1], planes, strict=True):
            np.multiply(channel, np.float32(1 / 255), out=plane)
    return out


def filled_up(images: np.ndarray, batch: int) -> np.ndarray:
    """For a graph of a fixed batch size: the images, and blank ones after them."""
    return images if len(images) == batch else np.pad(images, [(0, batch - len(images)), (0, 0), (0, 0), (0, 0)])
