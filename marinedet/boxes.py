"""Box and tile maths in NumPy. Boxes are (x1, y1, x2, y2) in pixels, one to a row."""

import math

import numpy as np

MIN_VISIBLE = 0.25  # an object with less of its area in view is not labelled
TILE_OVERLAP = 0.2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(min=0).prod(axis=-1)


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Overlapping area of every pair: (N, 4), (M, 4) -> (N, M)."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    return (high - low).clip(min=0).prod(axis=-1)


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.minimum(np.maximum(boxes, 0), np.array([width, height, width, height], boxes.dtype))


def to_centres(boxes: np.ndarray) -> np.ndarray:
    """Corners -> (cx, cy, w, h)."""
    return np.concatenate([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], axis=1)


def to_coco(boxes: np.ndarray) -> np.ndarray:
    """Corners -> (x1, y1, w, h)."""
    return np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)


def clip_to(boxes: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The boxes cut to the window, and which of them are still worth labelling."""
    cut = np.clip(boxes, np.tile(window[:2], 2), np.tile(window[2:], 2))
    return cut, (cut[:, 2:] - cut[:, :2] >= 1).all(axis=1) & (areas(cut) >= MIN_VISIBLE * areas(boxes))


def tile_grid(width: int, height: int, side: int) -> np.ndarray:
    """The fewest equal tiles that cover a picture and overlap by a fifth or more: (N, 4) whole pixels."""

    def starts(length: int) -> np.ndarray:
        spare = max(0, length - side)
        return np.linspace(0, spare, 1 + math.ceil(spare / int(side * (1 - TILE_OVERLAP)))).round().astype(int)

    corners = np.stack(np.meshgrid(starts(width), starts(height)), axis=-1).reshape(-1, 2)
    return np.concatenate([corners, corners + np.minimum(side, [width, height])], axis=1)
