"""GD-Det's fog: an even, tinted veil, as thick as it takes to reach a given PSNR against the original."""

import math
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Haze:
    psnr: float
    airlight: tuple[float, ...]  # BGR

    @classmethod
    def draw(cls, rng: np.random.Generator, varied: bool) -> "Haze":
        """Light and dense haze are equally likely."""
        light, dense = rng.uniform(30, 33), rng.uniform(10, 18)
        return cls(light if rng.random() < 0.5 else dense, tuple(rng.uniform(0.7, 0.9, 3)))

    def __call__(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        light = 255 * np.array(self.airlight)
        mean, deviation = (np.ravel(x) for x in cv2.meanStdDev(image))
        full_error = math.sqrt(np.mean((light - mean) ** 2 + deviation**2))  # the error is (1 - t) times this
        # A picture that is already as pale as the haze cannot reach a low PSNR; it keeps a trace of itself.
        opacity = min(0.95, 255 * 10 ** (-self.psnr / 20) / max(full_error, 1e-6))
        return cv2.transform(image, np.column_stack([np.eye(3) * (1 - opacity), opacity * light]))
