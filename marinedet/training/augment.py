"""Making one training sample: lay tiles out, then paint them, under weather and, if asked, also clear."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from marinedet.boxes import MIN_VISIBLE, areas, clip_to
from marinedet.media.resize import rescale, resize
from marinedet.options.training import LoopOptions
from marinedet.training import layout
from marinedet.training.backgrounds import emptied
from marinedet.training.colour import blurred, distort_colours
from marinedet.training.layout import Tile
from marinedet.training.paste import Paster
from marinedet.training.pictures import Picture, Pictures
from marinedet.weather.mix import WeatherMix

COVERED = 0.9  # of the canvas; less leaves room for a backdrop
NARROWEST = 0.4  # width over height of a picture in a collage
SPECK = 3  # pixels; an object that augmentation halves to less is no longer one

Layer = tuple[Picture, Tile]


@dataclass(frozen=True)
class Chances:
    """The augmentation in force at one point of a run."""

    mosaic: float = 0.0
    mixup: float = 0.0
    photometric: float = 0.0
    zoom_out: float = 0.0
    crop: float = 0.0
    multi_scale: float = 0.0
    scale: float = 0.0
    fliplr: float = 0.0

    @classmethod
    def at(cls, progress: float, strength: float, options: LoopOptions) -> "Chances":
        strong = strength * (options.strong_span[0] <= progress < options.strong_span[1])
        dense = strength * (options.mosaic_span[0] <= progress < options.mosaic_span[1])
        return cls(
            dense * options.mosaic,
            dense * options.mixup,
            strong * options.photometric,
            strong * options.zoom_out,
            strong * options.crop,
            strong * options.multi_scale,
            options.scale,
            options.fliplr,
        )


@dataclass
class Sample:
    views: np.ndarray  # uint8 (V, H, W, 3): what the model sees and, if V is 2, the same without weather
    boxes: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Augmenter:
    pictures: Pictures
    options: LoopOptions  # for what stays the same over a run
    weather: WeatherMix | None
    clear_view: bool
    paster: Paster | None

    def sample(
        self,
        index: int,
        partners: np.ndarray,
        canvas: np.ndarray,
        zoom: float,
        chances: Chances,
        rng: np.random.Generator,
    ) -> Sample:
        """`partners` fill up a mosaic or a collage. `canvas` is (width, height), and `zoom` the batch's scale."""
        options, degrees = self.options, 0.0
        if _happens(options.collage, rng):
            layers = list(self._collage(index, partners, canvas, chances, rng))
        elif rng.random() < chances.mosaic:
            pictures = [self._draw(n, rng) for n in rng.permutation([index, *rng.choice(partners, 3)]).tolist()]
            wholes, windows = layout.mosaic_cells(np.stack([picture.size for picture in pictures]) * zoom, canvas, rng)
            tiles = [Tile(*cell, rng.random() < chances.fliplr) for cell in zip(wholes, windows, strict=True)]
            layers, degrees = list(zip(pictures, tiles, strict=True)), options.degrees
        else:
            picture = self._draw(index, rng)
            layers = [(picture, _single(picture, canvas, zoom, chances, options.max_zoom_out, rng))]
        layers = [(self._pasted(picture, tile, rng), tile) for picture, tile in layers]
        covered = sum(areas(tile.visible()) for _, tile in layers) > COVERED * canvas.prod()
        if not covered and _happens(options.backdrop, rng):
            layers = self._backdrop(partners, canvas, rng) + layers
        sample = self._paint(layers, canvas, chances, rng)
        if degrees:
            sample = _turned(sample, canvas, rng.uniform(-degrees, degrees))
        if _happens(options.blur, rng):
            sample.views[0] = blurred(sample.views[0], rng)
        return sample

    def _draw(self, index: int, rng: np.random.Generator) -> Picture:
        picture = self.pictures.draw(index, rng)
        return (emptied(picture, rng) if _happens(self.options.background, rng) else None) or picture

    def _collage(
        self, index: int, partners: np.ndarray, canvas: np.ndarray, chances: Chances, rng: np.random.Generator
    ) -> Iterator[Layer]:
        """Rows of shrunken pictures, edge to edge, so that small objects come with no bare canvas to pay for."""
        for top, bottom in pairwise(layout.collage_rows(canvas, rng)):
            left = round((top - bottom) * rng.random())
            while left < canvas[0]:
                picture, index = self._draw(index, rng), int(rng.choice(partners))
                right = left + round((bottom - top) * max(picture.size[0] / picture.size[1], NARROWEST))
                whole = np.array([left, top, right, bottom])
                yield picture, Tile(whole, whole.clip(0, np.tile(canvas, 2)), rng.random() < chances.fliplr)
                left = right

    def _pasted(self, picture: Picture, tile: Tile, rng: np.random.Generator) -> Picture:
        if self.paster is None or not areas(tile.visible()) or rng.random() >= self.options.paste:
            return picture
        return self.paster(picture, tile.view(), tile.whole[2] - tile.whole[0], rng)

    def _backdrop(self, partners: np.ndarray, canvas: np.ndarray, rng: np.random.Generator) -> list[Layer]:
        frame = np.array([0.0, 0.0, *canvas])
        for index in rng.choice(partners, 3).tolist():
            if picture := emptied(self.pictures.draw(index, rng), rng):
                return [(picture, Tile(frame, frame, flip=False))]
        return []

    def _paint(self, layers: list[Layer], canvas: np.ndarray, chances: Chances, rng: np.random.Generator) -> Sample:
        views = np.zeros((1 + self.clear_view, canvas[1], canvas[0], 3), np.uint8)
        boxes, labels = [np.zeros((0, 4))], [np.zeros(0, np.int64)]
        for picture, tile in layers:
            left, top, right, bottom = tile.visible()
            if picture.pixels is None or right <= left or bottom <= top:
                continue
            whole, patch = _cut(picture.pixels, tile)
            if self.weather:  # it falls before the last of the shrinking, as it does on a camera's picture
                patch = rescale(patch, 0.5 ** max(0, int(math.log2(patch.shape[1] / (right - left)))))
            else:
                patch = resize(patch, right - left, bottom - top)
            patch = distort_colours(patch, chances.photometric, rng)
            for view, weather in zip(views, (self.weather, None), strict=False):
                painted = resize(
                    weather(patch, rng, picture.magnified) if weather else patch, right - left, bottom - top
                )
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


def _happens(chance: float, rng: np.random.Generator) -> bool:
    """Draws nothing for what is switched off, so that it leaves a seed's other draws as they are."""
    return chance > 0 and rng.random() < chance


def _turned(flat: Sample, canvas: np.ndarray, degrees: float) -> Sample:
    matrix = cv2.getRotationMatrix2D((canvas / 2).tolist(), degrees, 1)
    views = np.empty_like(flat.views)
    for view, turned in zip(flat.views, views, strict=True):
        cv2.warpAffine(view, matrix, canvas.tolist(), turned, cv2.INTER_NEAREST)
    boxes, kept = clip_to(layout.turned(flat.boxes, matrix), np.array([0, 0, *canvas]))
    return Sample(views, boxes[kept], flat.labels[kept])


def _single(
    picture: Picture, canvas: np.ndarray, zoom: float, chances: Chances, max_zoom_out: float, rng: np.random.Generator
) -> Tile:
    flip, size = rng.random() < chances.fliplr, picture.size * zoom
    view = everything = np.array([0.0, 0.0, 1.0, 1.0])  # in fractions of the picture
    if rng.random() < chances.zoom_out:
        view = layout.zoomed_out(view, max_zoom_out, rng)
    if rng.random() < chances.crop:
        view = layout.cropped(view, layout.mirrored(picture.boxes, flip), rng)
    frame = np.array([0, 0, *size])
    if (chances.scale and view is everything) or (size > canvas).any():
        frame = layout.jittered(frame, canvas, chances.scale, rng)
    # The view fills the frame, and the rest of the picture follows from that.
    extent = (frame[2:] - frame[:2]) / (view[2:] - view[:2])
    corner = frame[:2] - view[:2] * extent
    return Tile(np.concatenate([corner, corner + extent]), frame.clip(0, np.tile(canvas, 2)), flip)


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
