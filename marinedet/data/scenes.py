"""Synthetic sea scenes with vessels and buoys, drawn from a seed."""

import cv2
import numpy as np

NAMES = ("vessel", "buoy")
SUBPIXEL_BITS = 4

Part = tuple[list[tuple[float, float]], np.ndarray]  # an outline, with x to the right and y up from the waterline


def _noise(rng: np.random.Generator, rows: int, columns: int, width: int, height: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), (width, height), interpolation=cv2.INTER_CUBIC)[
        ..., None
    ]


def _background(rng: np.random.Generator, width: int, height: int, horizon: int) -> np.ndarray:
    zenith, low_sky = rng.uniform([190, 140, 90], [245, 190, 160]), rng.uniform(200, 240) + rng.uniform(-10, 10, 3)
    water = rng.uniform([90, 70, 20], [160, 120, 70])
    sky = np.linspace(zenith, low_sky, horizon)[:, None] + 14 * _noise(rng, 5, 7, width, horizon).clip(min=0)
    nearness = np.linspace(0, 1, height - horizon)[:, None, None]
    ripples, swell = _noise(rng, 90, 60, width, height - horizon), _noise(rng, 28, 14, width, height - horizon)
    sea = water + (low_sky - water) * 0.4 * (1 - nearness) ** 2 + rng.uniform(3, 9) * (ripples + nearness * swell)
    image = np.concatenate([sky, sea])
    if rng.random() < 0.5:
        hills = (8 + 12 * _noise(rng, 1, 8, width, 1) + 2 * _noise(rng, 1, 50, width, 1))[..., 0]
        land = np.arange(horizon)[:, None] > horizon - hills
        image[:horizon][land] = 0.6 * rng.uniform([50, 70, 50], [90, 110, 90]) + 0.4 * low_sky
    return image.clip(0, 255).astype(np.uint8)


def _block(left: float, bottom: float, right: float, top: float) -> list[tuple[float, float]]:
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def _vessel(rng: np.random.Generator) -> list[Part]:
    """One unit long: a sailing boat, a freighter or a ferry."""
    deck, white, dark = rng.uniform(0.07, 0.13), rng.uniform(215, 250) + np.zeros(3), rng.uniform(25, 60, 3)
    parts = [([(-0.47, 0), (0.4, 0), (0.5, deck * 1.2), (-0.5, deck)], rng.uniform(20, 200, 3))]
    kind = rng.integers(3)
    if kind == 0:
        top = rng.uniform(0.7, 1.1)
        return [
            *parts,
            ([(0, deck), (0, top), (-0.42, deck + 0.05)], white),
            ([(0.03, deck), (0.03, top), (0.45, deck + 0.04)], white * 0.9),
        ]
    if kind == 1:
        cargo = [
            (_block(x, deck, x + 0.11, deck + rng.uniform(0.03, 0.11)), rng.uniform(30, 220, 3))
            for x in np.arange(-0.24, 0.3, 0.12)
        ]
        return [
            *parts,
            *cargo,
            (_block(-0.43, deck, -0.29, deck + 0.17), white),
            (_block(-0.41, deck + 0.12, -0.29, deck + 0.14), dark),
        ]
    for level in range(rng.integers(1, 4)):
        floor, inset = deck + 0.07 * level, 0.07 * level
        parts.append((_block(-0.38 + inset, floor, 0.3 - inset, floor + 0.07), white))
        parts.append((_block(-0.35 + inset, floor + 0.03, 0.27 - inset, floor + 0.05), dark))
    return parts


def _buoy(rng: np.random.Generator) -> list[Part]:
    """One unit wide, in red, green or yellow."""
    colour = np.array([(40, 40, 210), (70, 160, 30), (30, 200, 235)][rng.integers(3)]) * rng.uniform(0.8, 1)
    top = rng.uniform(1.1, 1.7)
    return [
        (_block(-0.5, 0, 0.5, 0.35), colour * 0.8),
        ([(-0.33, 0.35), (0.33, 0.35), (0.1, top), (-0.1, top)], colour),
        ([(-0.22, top), (0.22, top), (0, top + 0.35)], colour * 0.6),
    ]


def render_scene(seed: int, width: int, height: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A BGR picture, its boxes and their labels."""
    rng = np.random.default_rng(seed)
    horizon = round(height * rng.uniform(0.3, 0.55))
    image = _background(rng, width, height, horizon)
    boxes: list[np.ndarray] = []
    labels = []
    for nearness in np.sort(rng.uniform(0.05, 0.9, rng.choice(5, p=[0.05, 0.2, 0.3, 0.25, 0.2]))):
        label = int(rng.random() < 0.35)
        size = width * (0.45 + nearness) * (rng.uniform(0.04, 0.06) if label else rng.uniform(0.14, 0.3))
        origin = [rng.uniform(size / 2, width - size / 2), horizon + nearness * (height - horizon)]
        stretch = np.array([rng.choice([-1, 1]), -1]) * size
        parts = [(np.array(outline) * stretch + origin, colour) for outline, colour in (_vessel, _buoy)[label](rng)]
        points = np.concatenate([outline for outline, _ in parts])
        box = np.concatenate([points.min(axis=0), points.max(axis=0) + 1]).clip(0, [width, height] * 2)
        if any((box[:2] < other[2:]).all() and (other[:2] < box[2:]).all() for other in boxes):
            continue
        for outline, colour in parts:
            corners = (outline * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(image, [corners], colour.tolist(), cv2.LINE_AA, SUBPIXEL_BITS)
        boxes.append(box)
        labels.append(label)
    return image, np.array(boxes, np.float32).reshape(-1, 4), np.array(labels, np.int64)
