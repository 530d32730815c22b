"""From pictures that are laid out to a training sample: its pixels, under weather and also clear, and its labels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from marinedet.boxes import MIN_VISIBLE, areas, clip_to
from marinedet.media.resize import rescale, resize
from marinedet.training import layout
from marinedet.training.colour import distort_colours
from marinedet.training.layout import Tile
from marinedet.training.pictures import Picture
from marinedet.weather.mix import WeatherMix

SPECK = 3  # pixels; an object that augmentation halves to less is no longer one

Layer = tuple[Picture, Tile]


@dataclass
class Sample:
    views: np.ndarray  # uint8 (V, H, W, 3): what the model sees and, if V is 2, the same without weather
    boxes: np.ndarray
    labels: np.ndarray


def paint(
    layers: list[Layer],
    canvas: np.ndarray,
    photometric: float,
    mix: WeatherMix | None,
    clear_view: bool,
    rng: np.random.Generator,
) -> Sample:
    views = np.zeros((1 + clear_view, canvas[1], canvas[0], 3), np.uint8)
    boxes, labels = [np.zeros((0, 4))], [np.zeros(0, np.int64)]
    for picture, tile in layers:
        left, top, right, bottom = tile.visible()
        if picture.pixels is None or right <= left or bottom <= top:
            continue
        whole, patch = _cut(picture.pixels, tile)
        if mix:  # it falls before the last of the shrinking, as it does on a camera's picture
            patch = rescale(patch, 0.5 ** max(0, int(math.log2(patch.shape[1] / (right - left)))))
        else:
            patch = resize(patch, right - left, bottom - top)
        patch = distort_colours(patch, photometric, rng)
        for view, weather in zip(views, (mix, None), strict=False):
            painted = resize(weather(patch, rng, picture.magnified) if weather else patch, right - left, bottom - top)
            if tile.flip:  # last, where the patch is smallest
                cv2.flip(painted, 1, view[top:bottom, left:right])
            else:
                view[top:bottom, left:right] = painted
        placed, kept = clip_to(Tile(whole, tile.window, tile.flip).place(picture.boxes), tile.visible())
        kept |= areas(placed) >= MIN_VISIBLE * areas(tile.visible())  # a hull that fills the view is no background
        unshrunk = ((picture.boxes[:, 2:] - picture.boxes[:, :2]) * picture.size).max(axis=1)
        kept &= (placed[:, 2:] - placed[:, :2]).max(axis=1) >= np.minimum(SPECK, unshrunk / 2)
        boxes.append(placed[kept])
        labels.append(picture.labels[kept])
    return Sample(views, np.concatenate(boxes), np.concatenate(labels))


def turned(flat: Sample, canvas: np.ndarray, degrees: float) -> Sample:
    matrix = cv2.getRotationMatrix2D((canvas / 2).tolist(), degrees, 1)
    views = np.empty_like(flat.views)
    for view, turned in zip(flat.views, views, strict=True):
        cv2.warpAffine(view, matrix, canvas.tolist(), turned, cv2.INTER_NEAREST)
    boxes, kept = clip_to(layout.turned(flat.boxes, matrix), np.array([0, 0, *canvas]))
    return Sample(views, boxes[kept], flat.labels[kept])


def _cut(picture: np.ndarray, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """Where the whole picture lies once the cut is rounded to its pixels, and the cut itself, not yet flipped."""
    visible, size = tile.visible(), np.array(picture.shape[1::-1])
    per_canvas_pixel = size / (tile.whole[2:] - tile.whole[:2])
    low = ((visible[:2] - tile.whole[:2]) * per_canvas_pixel).round().clip(0, size - 1).astype(int)
    high = ((visible[2:] - tile.whole[:2]) * per_canvas_pixel).round().clip(low + 1, size).astype(int)
    columns = slice(size[0] - high[0], size[0] - low[0]) if tile.flip else slice(low[0], high[0])
    patch = picture[low[1] : high[1], columns]
    scale = (visible[2:] - visible[:2]) / (high - low)
    corner = visible[:2] - low * scale
    return np.concatenate([corner, corner + size * scale]), patch
