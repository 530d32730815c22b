"""Empty backgrounds, made from the parts of labelled pictures that hold no object."""

from dataclasses import replace

import cv2
import numpy as np

from marinedet.boxes import areas, intersections
from marinedet.training.pictures import Picture

TRIES = 32
LEAST_SHARE = 0.2  # of each side


def emptied(picture: Picture, rng: np.random.Generator) -> Picture | None:
    """An object-free part, mirrored out to the whole's size so that it keeps its scale. None if there is no room."""
    shares = rng.uniform(LEAST_SHARE, 1, (TRIES, 2))
    corners = (1 - shares) * rng.uniform(-0.5, 1.5, (TRIES, 2)).clip(0, 1)  # the room is mostly along the edges
    windows = np.concatenate([corners, corners + shares], axis=1)
    free = ~intersections(windows, np.concatenate([picture.boxes, picture.crowds])).any(axis=1)
    if picture.pixels is None or not free.any():
        return None
    window, (height, width) = windows[(areas(windows) * free).argmax()], picture.pixels.shape[:2]
    left, top, right, bottom = (window * [width, height, width, height]).astype(int)
    if right <= left or bottom <= top:
        return None
    part = picture.pixels[top:bottom, left:right]
    # It grows upwards, so that its own water stays at the foot.
    pixels = cv2.copyMakeBorder(part, height - len(part), 0, left, width - right, cv2.BORDER_REFLECT)
    water = 0.0 if picture.waterline <= window[1] else picture.waterline + 1 - window[3]
    nothing = np.zeros((0, 4))
    return replace(picture, pixels=pixels, boxes=nothing, labels=picture.labels[:0], crowds=nothing, waterline=water)
