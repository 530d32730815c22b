"""What all weathers share."""

from typing import Protocol

import cv2
import numpy as np

REFERENCE_SIDE = 1920  # lengths are given in pixels of a picture with this long side
LENGTHS = ("length", "width", "radius")  # the parameters that are such lengths


class Weather(Protocol):
    """A set of parameters. Calling it is a pure function of them, the image and the generator's seed."""

    @classmethod
    def draw(cls, rng: np.random.Generator, varied: bool) -> "Weather":
        """Parameters from the test ranges or, if `varied`, from the wider ones that training uses."""

    def __call__(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...


def pixel_scale(image: np.ndarray) -> float:
    """This image's pixels per reference pixel."""
    return max(image.shape[:2]) / REFERENCE_SIDE


def coarse_grid(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x (1, w) and y (h, 1) in reference pixels, on a grid fine enough for smooth fields."""
    height, width = image.shape[:2]
    x, y = (
        (np.arange(cells, dtype=np.float32) + 0.5) * (side / cells / pixel_scale(image))
        for side, cells in ((width, min(width, 96)), (height, min(height, 96)))
    )
    return x[None], y[:, None]


def spread(field: np.ndarray, like: np.ndarray) -> np.ndarray:
    """A coarse field, interpolated to the size of `like`."""
    return cv2.resize(field.astype(np.float32), like.shape[1::-1])


def veil(image: np.ndarray, transmission: np.ndarray, colour: tuple[float, ...]) -> np.ndarray:
    """image * t + colour * (1 - t), for a float32 t of shape (H, W) and a BGR colour in [0, 1]."""
    pixel = (np.clip(colour, 0, 1) * 255).round().astype(np.uint8)
    light = np.tile(pixel, (1, image.shape[1], 1)).repeat(image.shape[0], axis=0)
    return cv2.blendLinear(image, light, transmission, 1 - transmission)
