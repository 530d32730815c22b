"""W-MTD's low light: brightness compressed by a power law, then photon and read-out noise."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

BANK_SIZE = 1 << 20


@cache
def _normal_bank() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(BANK_SIZE, dtype=np.float32)


def normal_noise(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normal (H, W, 3). Each row is cut from a fixed bank, which is quicker than drawing it."""
    rows = sliding_window_view(_normal_bank(), 3 * width)
    return rows[rng.integers(len(rows), size=height)].reshape(height, width, 3)


@dataclass(frozen=True)
class LowLight:
    factor: float
    gamma: float
    sigma: float  # read-out noise, as a share of white
    photons: float = 255.0  # at white
    grain: float = 1.0  # size of the noise, in the image's own pixels

    @classmethod
    def draw(cls, rng: np.random.Generator, varied: bool) -> "LowLight":
        if not varied:
            return cls(rng.uniform(0.3, 0.6), rng.uniform(1.8, 3.0), rng.uniform(0.02, 0.08))
        # Shrinking a picture averages its noise, so a large dark one reaches the network with far less.
        averaged = 1.0 if rng.random() < 0.7 else rng.uniform(1, 4)
        return cls(
            rng.uniform(0.22, 0.65),
            rng.uniform(1.5, 3.2),
            sigma=rng.uniform(0.01, 0.08) / averaged,
            photons=255 * averaged**2,
            grain=1.0 if rng.random() < 0.6 else rng.uniform(1, 2),
        )

    def __call__(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # Changing only the V of HSV is the same as scaling all three channels by V' / V.
        blue, green, red = cv2.split(image)
        gains = self.factor * (np.arange(256, dtype=np.float32) / 255) ** (self.gamma - 1)
        gain = cv2.LUT(cv2.max(cv2.max(blue, green), red), gains.astype(np.float32))
        dark = cv2.multiply(image, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_32F)

        # Under read-out noise of five levels or more, Poisson noise is as good as normal noise of the same variance.
        deviation = dark * np.float32(255 / self.photons)
        deviation += np.float32((255 * self.sigma) ** 2)
        np.sqrt(deviation, out=deviation)
        height, width = image.shape[:2]
        noise = normal_noise(max(1, round(height / self.grain)), max(1, round(width / self.grain)), rng)
        deviation *= noise if self.grain == 1 else cv2.resize(noise, (width, height))
        return cv2.add(dark, deviation, dtype=cv2.CV_8U)
