"""What differs between cameras: DEIM's photometric distortion, and blur."""

import cv2
import numpy as np

LUMA = np.array([0.114, 0.587, 0.299])  # BGR
# The cross-product matrix of the grey axis; turning about that axis shifts the hue.
ABOUT_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)


def distort_colours(image: np.ndarray, chance: float, rng: np.random.Generator) -> np.ndarray:
    """Brightness, contrast, saturation, hue and channel order, each with `chance`, as one pass over the pixels."""
    happens = rng.random(5) < chance
    if not happens.any():
        return image
    drawn = rng.uniform([0.875, 0.5, 0.5, -0.05], [1.125, 1.5, 1.5, 0.05])
    brightness, contrast, saturation, hue = np.where(happens[:4], drawn, [1, 1, 1, 0])
    angle = 2 * np.pi * hue
    turn = np.eye(3) + np.sin(angle) * ABOUT_GREY + (1 - np.cos(angle)) * ABOUT_GREY @ ABOUT_GREY
    matrix = brightness * contrast * turn @ (saturation * np.eye(3) + (1 - saturation) * LUMA)
    offset = brightness * (1 - contrast) * (LUMA @ cv2.mean(image)[:3])
    return cv2.transform(image, np.column_stack([matrix[rng.permutation(3)] if happens[4] else matrix, [offset] * 3]))


def blurred(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a poor lens or a thin video stream shows it: out of focus, heavily compressed, or both."""
    lot = rng.random()
    if lot < 0.7:
        image = cv2.GaussianBlur(image, (0, 0), 0.5 * 4 ** rng.random())
    if lot < 0.4:
        return image
    packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 70))])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
