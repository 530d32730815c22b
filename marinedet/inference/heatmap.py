"""A picture's heat map, put together from those of its views."""

from collections.abc import Callable

import cv2
import numpy as np

from marinedet.inference.pipeline import Prepared


def heatmap(explain: Callable[[np.ndarray], np.ndarray], views: Prepared) -> np.ndarray:
    """float32 (H, W) of the whole picture, from 0 to 1."""
    heat = np.zeros(views[0].placement.original[::-1], np.float32)
    for view in views:
        (left, top, right, bottom), (width, height) = view.window, view.placement.resized
        own = cv2.resize(explain(view.pixels)[:height, :width], view.placement.original)
        np.maximum(heat[top:bottom, left:right], own, out=heat[top:bottom, left:right])
    return heat / max(float(heat.max()), 1e-12)
