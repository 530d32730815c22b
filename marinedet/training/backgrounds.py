"""Empty backgrounds, made from the parts of labelled pictures that hold no object."""

from dataclasses import replace

import cv2
import numpy as np

from marinedet.boxes import areas, intersections
from marinedet.media.resize import resize
from marinedet.training.pictures import Picture

TRIES = 32
LEAST_SHARE = 0.22  # of each side
COLUMNS_SHARE = 0.6
MIRRORED_SHARE = 0.3  # of the windows; were they all, a model would learn that only symmetric pictures are empty


Scenery = tuple[np.ndarray, float]  # pixels, and the share of their height from which there is water


def emptied(picture: Picture, rng: np.random.Generator) -> Picture | None:
    """None if its objects leave no room."""
    if picture.pixels is None or min(picture.pixels.shape[:2]) < 32:
        return None
    whole, taken = (picture.pixels, picture.waterline), np.concatenate([picture.boxes, picture.crowds])
    scenery = (_free_columns(whole, taken) if rng.random() < COLUMNS_SHARE else None) or _free_part(whole, taken, rng)
    if scenery is None:
        return None
    (pixels, water), nothing = scenery, np.zeros((0, 4))
    return replace(picture, pixels=pixels, boxes=nothing, labels=picture.labels[:0], crowds=nothing, waterline=water)


def _free_columns(whole: Scenery, taken: np.ndarray) -> Scenery | None:
    """The same view of sky, shore and water, closed up over its objects and stretched back to its width."""
    pixels, waterline = whole
    height, width = pixels.shape[:2]
    free = np.ones(width, bool)
    for left, right in (taken[:, ::2] * width + np.array([-2, 3])).clip(0).astype(int):
        free[left:right] = False
    return (resize(pixels.compress(free, axis=1), width, height), waterline) if free.mean() > LEAST_SHARE else None


def _free_part(whole: Scenery, taken: np.ndarray, rng: np.random.Generator) -> Scenery | None:
    """A window, to be enlarged, or mirrored out so that it keeps its scale."""
    mirrored = rng.random() < MIRRORED_SHARE
    shares = LEAST_SHARE ** rng.random((TRIES, 2))
    if not mirrored:  # it will be stretched to the whole's shape
        shares[:, 0] = (shares[:, 1] * rng.uniform(0.8, 1.6, TRIES)).clip(max=1)
    corners = (1 - shares) * rng.uniform(-0.5, 1.5, (TRIES, 2)).clip(0, 1)  # the room is mostly along the edges
    windows = np.concatenate([corners, corners + shares], axis=1)
    if not len(windows := windows[~intersections(windows, taken).any(axis=1)]):
        return None
    pixels, waterline = whole
    height, width = pixels.shape[:2]
    windows = (windows * [width, height, width, height]).astype(int)
    parts = [pixels[top:bottom, left:right] for left, top, right, bottom in windows]
    # Shores and clouds are what gets taken for a ship, so a varied part is worth more than a plain one.
    best = np.argmax(areas(windows) ** 0.5 * [1 + part[::8, ::8, 1].std() for part in parts])
    (left, top, right, _), part = windows[best], parts[best]
    water = (waterline * height - top) / len(part)
    if not mirrored:
        return part, water
    # It grows upwards, so that its own water stays at the foot.
    grown = cv2.copyMakeBorder(part, height - len(part), 0, left, width - right, cv2.BORDER_REFLECT)
    return grown, water if water <= 0 else 1 - (1 - water) * len(part) / height
