"""Weather by name: fixed for an evaluation, or drawn from a mix for training."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from marinedet.weather.base import LENGTHS, Weather
from marinedet.weather.fog import Fog
from marinedet.weather.glare import Glare
from marinedet.weather.haze import Haze
from marinedet.weather.lowlight import LowLight
from marinedet.weather.rain import Rain
from marinedet.weather.spray import Spray

WEATHERS: dict[str, type[Weather]] = {
    "fog": Fog,
    "rain": Rain,
    "lowlight": LowLight,
    "haze": Haze,
    "glare": Glare,
    "spray": Spray,
}


def degrade(image: np.ndarray, weather: str, key: str, frame: int = 0) -> np.ndarray:
    """The image under test-range weather. `key`, its path within its dataset, seeds it: every model meets the same.

    The frames of a video share the weather, but each has its own streaks and noise.
    """
    if weather == "clear":
        return image
    rng = np.random.default_rng(zlib.crc32(f"{weather}/{key}".encode(errors="surrogateescape")))
    return WEATHERS[weather].draw(rng, varied=False)(image, np.random.default_rng(frame) if frame else rng)


@dataclass(frozen=True)
class WeatherMix:
    shares: dict[str, float]  # relative, among the degraded pictures
    clear: float  # share of the pictures that are left alone

    def __call__(self, image: np.ndarray, rng: np.random.Generator, magnified: float = 1.0) -> np.ndarray:
        """For a tile, `magnified` is its image's long side over its own: streaks and drops keep the image's scale."""
        if rng.random() < self.clear:
            return image
        shares = np.array(list(self.shares.values()))
        name = list(self.shares)[rng.choice(len(shares), p=shares / shares.sum())]
        weather: Any = WEATHERS[name].draw(rng, varied=True)
        lengths = {key: value * magnified for key, value in vars(weather).items() if key in LENGTHS}
        return replace(weather, **lengths)(image, rng)
