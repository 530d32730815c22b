"""W-MTD's rain: a dimmer, flatter picture behind bright streaks."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from marinedet.weather.base import pixel_scale


@dataclass(frozen=True)
class Rain:
    angle: float  # degrees
    length: float  # reference pixels
    coverage: float  # share of the pixels under a streak
    width: float = 2.0  # reference pixels; never drawn thinner than one of the image's own
    blend: float = 0.6
    brightness: float = 1.0
    contrast: float = 0.7
    softness: float = 0.0  # blur of the streaks, in the image's own pixels

    @classmethod
    def draw(cls, rng: np.random.Generator, varied: bool) -> "Rain":
        if not varied:
            return cls(rng.uniform(0, 360), rng.uniform(20, 60), rng.uniform(0.05, 0.2))
        return cls(
            rng.uniform(0, 360),
            length=rng.uniform(15, 70) if rng.random() < 0.7 else rng.uniform(70, 200),
            coverage=rng.uniform(0.02, 0.35),
            width=rng.uniform(1, 6) if rng.random() < 0.8 else rng.uniform(6, 14),
            blend=rng.uniform(0.3, 0.8),
            brightness=rng.uniform(0.75, 1),
            contrast=rng.uniform(0.55, 0.85),
            softness=max(0, rng.uniform(-0.3, 0.9)),
        )

    def streaks(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """uint8 (H, W), 255 under a streak."""
        scale = pixel_scale(image)
        thickness = max(1, round(self.width * scale))
        # Thick streaks are thin ones drawn on a coarser grid, which keeps their area known and the drawing cheap.
        height, width = (max(1, round(side / thickness)) for side in image.shape[:2])
        radians, length = math.radians(self.angle), self.length * scale / thickness
        step = np.round([length * math.sin(radians), length * math.cos(radians)]).astype(np.int32)
        reach = np.abs(step)
        low, high = -np.maximum(step, 0), np.array([width, height]) - np.minimum(step, 0)
        count = round(-math.log(1 - self.coverage) * np.prod(high - low) / (reach.max() + 1))  # allows for overlaps
        starts = rng.integers(low, high, (count, 2), dtype=np.int32)
        mask = np.zeros((height, width), np.uint8)
        cv2.polylines(mask, np.stack([starts, starts + step], axis=1), False, 255)  # type: ignore[call-overload]
        full = cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        return cv2.GaussianBlur(full, (0, 0), self.softness) if self.softness else full

    def __call__(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        dim = cv2.convertScaleAbs(image, alpha=self.contrast, beta=0.08 * 255)
        streaks = cv2.cvtColor(self.streaks(image, rng), cv2.COLOR_GRAY2BGR)
        behind = cv2.multiply(dim, cv2.convertScaleAbs(streaks, alpha=-self.blend, beta=255), scale=1 / 255)
        return cv2.addWeighted(behind, 1, streaks, self.blend * self.brightness, 0)
