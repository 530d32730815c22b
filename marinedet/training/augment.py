"""Making one training sample: which pictures it shows, and where."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from marinedet.boxes import areas
from marinedet.options.training import LoopOptions
from marinedet.training import layout
from marinedet.training.backgrounds import emptied
from marinedet.training.colour import blurred
from marinedet.training.layout import Tile
from marinedet.training.paint import Layer, Sample, paint, turned
from marinedet.training.paste import Paster
from marinedet.training.pictures import Picture, Pictures
from marinedet.weather.mix import WeatherMix

COVERED = 0.9  # of the canvas; less leaves room for a backdrop
NARROWEST = 0.4  # width over height of a picture in a collage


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
        sample = paint(layers, canvas, chances.photometric, self.weather, self.clear_view, rng)
        if degrees:
            sample = turned(sample, canvas, rng.uniform(-degrees, degrees))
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
        if self.paster is None or not areas(tile.visible()) or not _happens(self.options.paste, rng):
            return picture
        return self.paster(picture, tile.view(), tile.whole[2] - tile.whole[0], rng)

    def _backdrop(self, partners: np.ndarray, canvas: np.ndarray, rng: np.random.Generator) -> list[Layer]:
        frame = np.array([0.0, 0.0, *canvas])
        for index in rng.choice(partners, 3).tolist():
            if picture := emptied(self.pictures.draw(index, rng), rng):
                return [(picture, Tile(frame, frame, flip=False))]
        return []


def _happens(chance: float, rng: np.random.Generator) -> bool:
    """Draws nothing for what is switched off, so that it leaves a seed's other draws as they are."""
    return chance > 0 and rng.random() < chance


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
