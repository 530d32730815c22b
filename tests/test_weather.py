import math
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marinedet.data.scenes import render_scene
from marinedet.media.resize import resize
from marinedet.weather import mix
from marinedet.weather.fog import Fog
from marinedet.weather.haze import Haze
from marinedet.weather.lowlight import LowLight
from marinedet.weather.mix import WEATHERS, WeatherMix, degrade
from marinedet.weather.rain import Rain

SCENE = render_scene(3, 480, 270)[0]


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("name", WEATHERS)
def test_weather_is_a_pure_function_of_image_and_key(name):
    original = SCENE.copy()
    first = degrade(original, name, "images/val/1.jpg")
    assert np.array_equal(original, SCENE)
    assert np.array_equal(first, degrade(SCENE, name, "images/val/1.jpg"))
    assert not np.array_equal(first, degrade(SCENE, name, "images/val/2.jpg"))
    assert cv2.PSNR(first, SCENE) < 34


@pytest.mark.parametrize("name", WEATHERS)
@given(height=st.integers(1, 90), width=st.integers(1, 90), seed=st.integers(0, 999), varied=st.booleans())
def test_weather_takes_any_size(name, height, width, seed, varied):
    result = WEATHERS[name].draw(rng(seed), varied)(SCENE[:height, :width], rng(seed))
    assert (result.shape, result.dtype) == ((height, width, 3), np.uint8)


def test_fog_follows_the_scattering_formula_at_any_size():
    large = resize(SCENE, 1920, 1080)
    y, x = np.mgrid[:1080, :1920] + 0.5
    t = np.exp(-0.05 * np.maximum(0, math.sqrt(1920) - 0.04 * np.hypot(x - 960, y - 540)))[..., None]
    foggy = Fog(0.05, 0.6)(large, rng())
    assert np.abs(foggy - (large * t + 0.6 * 255 * (1 - t))).mean() < 0.3
    assert cv2.PSNR(resize(foggy, 480, 270), Fog(0.05, 0.6)(resize(large, 480, 270), rng())) > 45


@pytest.mark.parametrize("width", [384, 1920, 3840])
@pytest.mark.parametrize("angle", [0, 37, 90, 200])
def test_rain_covers_its_share_of_a_dimmed_picture(width, angle):
    rainy = Rain(angle, 40, 0.15)(np.full((width // 4, width, 3), 100, np.uint8), rng())[..., 0]
    dim, streak = 0.7 * 100 + 0.08 * 255, 0.4 * 90 + 0.6 * 255
    assert np.unique(rainy).tolist() == [round(dim), round(streak)]
    assert (rainy > 150).mean() == pytest.approx(0.15, abs=0.015)


def test_lowlight_compresses_value_and_adds_photon_and_readout_noise():
    colour = np.array([120, 180, 240])
    dark = LowLight(0.6, 2.0, 0.03)(np.full((300, 400, 3), colour, np.uint8), rng()).reshape(-1, 3)
    mean = colour * 0.6 * (240 / 255) ** 2 / (240 / 255)
    assert dark.mean(0) == pytest.approx(mean, abs=0.3)
    assert dark.var(0) == pytest.approx(mean + (0.03 * 255) ** 2, rel=0.03)


@pytest.mark.parametrize("psnr", [14, 18, 30, 33])
def test_haze_reaches_its_psnr(psnr):
    assert cv2.PSNR(Haze(psnr, (0.9, 0.85, 0.9))(SCENE, rng()), SCENE) == pytest.approx(psnr, abs=0.1)


def test_test_ranges_are_the_papers():
    ranges = {
        Fog: {"beta": (0.03, 0.07), "airlight": (0.3, 0.8)},
        Rain: {"angle": (0, 360), "length": (20, 60), "coverage": (0.05, 0.2), "blend": (0.6, 0.6)},
        LowLight: {"factor": (0.3, 0.6), "gamma": (1.8, 3.0), "sigma": (0.02, 0.08)},
        Haze: {"psnr": (10, 33)},
    }
    for kind, limits in ranges.items():
        drawn = [kind.draw(rng(seed), varied=False) for seed in range(500)]
        for key, (low, high) in limits.items():
            values = [getattr(weather, key) for weather in drawn]
            assert (min(values), max(values)) == pytest.approx((low, high), abs=(high - low) / 30)


def test_mix_draws_its_shares(monkeypatch):
    for name in ("fog", "rain"):
        monkeypatch.setattr(mix.WEATHERS[name], "__call__", lambda self, image, rng, name=name: name)
    generator, weather = rng(), WeatherMix({"fog": 2, "rain": 1}, clear=0.25)
    drawn = Counter(weather("clear", generator) for _ in range(2000))
    assert [drawn[name] / 2000 for name in ("clear", "fog", "rain")] == pytest.approx([0.25, 0.5, 0.25], abs=0.03)
