"""Sun glare: a bloom around the sun, and a path of glitter on the water below it."""

from dataclasses import dataclass

import cv2
import numpy as np

from marinedet.weather.base import coarse_grid, pixel_scale, spread, veil

SUNLIGHT = (0.92, 0.98, 1.0)
SPARKLE = (14, 5)  # width and height of one glint, in reference pixels


@dataclass(frozen=True)
class Glare:
    sun: tuple[float, float]  # fractions of the width and height
    radius: float  # of the bloom, in reference pixels
    glitter: float  # share of the path's middle that glints

    @classmethod
    def draw(cls, rng: np.random.Generator, varied: bool) -> "Glare":
        return cls((rng.uniform(0.2, 0.8), rng.uniform(0.05, 0.35)), rng.uniform(250, 550), rng.uniform(0.3, 0.6))

    def __call__(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        x, y = coarse_grid(image)
        width, height = np.divide(image.shape[1::-1], pixel_scale(image))
        across, below = x - self.sun[0] * width, y - self.sun[1] * height
        bloom = np.minimum(1, 1.15 / (1 + (across**2 + below**2) / self.radius**2))
        path = np.exp(-((across / (90 + 0.35 * np.abs(below))) ** 2)) * np.clip(below / height * 4 - 0.6, 0, 1)

        chance = rng.random((max(1, round(height / SPARKLE[1])), max(1, round(width / SPARKLE[0]))), np.float32)
        glints = cv2.GaussianBlur((chance < self.glitter * spread(path, chance)).astype(np.float32), (3, 3), 0.6)
        transmission = spread((1 - bloom) * (1 - 0.45 * path), image) * (1 - np.minimum(1, 1.3 * spread(glints, image)))
        return veil(image, transmission, SUNLIGHT)
