"""Spray: drops on the lens, each an out-of-focus little lens that shows its surroundings upside down."""

from dataclasses import dataclass

import cv2
import numpy as np

from marinedet.weather.base import pixel_scale


@dataclass(frozen=True)
class Spray:
    drops: int
    radius: float  # of a typical drop, in reference pixels

    @classmethod
    def draw(cls, rng: np.random.Generator, varied: bool) -> "Spray":
        return cls(int(rng.integers(15, 45)), rng.uniform(45, 90))

    def __call__(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = image.shape[:2]
        scale = pixel_scale(image)
        result, blurred = image.copy(), cv2.blur(image, (max(1, round(24 * scale)),) * 2)
        for _ in range(self.drops):
            centre_x, centre_y = rng.uniform(0, width), rng.uniform(0, height)
            half_width = max(1, self.radius * scale * rng.uniform(0.4, 1.5))
            half_height = half_width * rng.uniform(1, 1.4)
            rows = slice(max(0, int(centre_y - half_height)), min(height, int(centre_y + half_height) + 1))
            columns = slice(max(0, int(centre_x - half_width)), min(width, int(centre_x + half_width) + 1))
            down, across = np.mgrid[rows, columns].astype(np.float32)
            across, down = across - centre_x, down - centre_y
            seen = cv2.remap(
                blurred, centre_x - 1.6 * across, centre_y - 1.6 * down, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
            )
            cover = np.clip(4 * (1 - np.hypot(across / half_width, down / half_height)), 0, 1).astype(np.float32)
            milky = cv2.convertScaleAbs(seen, alpha=0.85, beta=35)
            result[rows, columns] = cv2.blendLinear(milky, result[rows, columns], cover, 1 - cover)
        return result
