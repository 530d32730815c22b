"""W-MTD's fog: atmospheric scattering that is thickest at a centre and thins outwards."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from marinedet.weather.base import REFERENCE_SIDE, coarse_grid, pixel_scale, spread, veil


@dataclass(frozen=True)
class Fog:
    beta: float
    airlight: float
    centre: tuple[float, float] = (0.5, 0.5)  # fractions of the width and height
    thinning: float = 0.04  # depth lost per reference pixel from the centre; 0 is even fog
    tint: tuple[float, ...] = (0.0, 0.0, 0.0)
    patchiness: float = 0.0

    @classmethod
    def draw(cls, rng: np.random.Generator, varied: bool) -> "Fog":
        if not varied:
            return cls(rng.uniform(0.03, 0.07), rng.uniform(0.3, 0.8))
        beta, airlight = rng.uniform(0.025, 0.075), rng.uniform(0.25, 0.9)
        if rng.random() < 0.4:
            return cls(beta, airlight)
        return cls(
            beta * rng.uniform(0.6, 1),
            airlight,
            centre=(rng.uniform(0, 1), rng.uniform(0, 0.8)),
            thinning=0.0 if rng.random() < 0.4 else rng.uniform(0.01, 0.05),
            tint=tuple(rng.normal(0, 0.02, 3)),
            patchiness=rng.uniform(0, 0.3),
        )

    def __call__(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        x, y = coarse_grid(image)
        centre_x, centre_y = np.multiply(self.centre, image.shape[1::-1]) / pixel_scale(image)
        depth = np.maximum(0, math.sqrt(REFERENCE_SIDE) - self.thinning * np.hypot(x - centre_x, y - centre_y))
        if self.patchiness:
            patches = cv2.resize(rng.uniform(-1, 1, (4, 5)), depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
            depth = depth * (1 + self.patchiness * patches)
        return veil(image, spread(np.exp(-self.beta * depth), image), tuple(self.airlight + x for x in self.tint))
