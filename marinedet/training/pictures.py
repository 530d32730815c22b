"""The training images, decoded no larger than needed and kept in a bounded cache."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from marinedet.boxes import tile_grid, to_centres
from marinedet.card import ImageSize
from marinedet.data.crops import cropped
from marinedet.data.records import Record
from marinedet.media.images import BadImageError, read_image
from marinedet.media.resize import Placement, rescale
from marinedet.progress import log

CACHE_BYTES = 4 << 30
RECENT_BYTES = 400 << 20  # beside the cache, for the images that mosaics are about to use again
HEADROOM = 1.5  # pixels kept per input pixel, so that a crop still has detail to show
WHOLE_SHARE = 0.1  # of tiled training's pictures
AROUND_SHARE = 0.72  # of the crops, which are placed around an object; the others fall anywhere


@dataclass(frozen=True)
class Picture:
    """An image, or one tile of it, before augmentation."""

    pixels: np.ndarray | None  # None for an image that turns out to be damaged
    boxes: np.ndarray  # as fractions of its sides
    labels: np.ndarray
    crowds: np.ndarray  # boxes that are neither objects nor background
    size: np.ndarray  # width and height as inference would resize it
    magnified: float = 1.0  # the image's long side over this picture's
    surface: float | None = None  # the waterline, if its objects no longer show it

    @classmethod
    def of(cls, pixels: np.ndarray | None, record: Record, size: Sequence[int], magnified: float = 1.0) -> "Picture":
        boxes, crowd = record.boxes / ([record.width, record.height] * 2), record.crowd
        return cls(pixels, boxes[~crowd], record.labels[~crowd], boxes[crowd], np.array(size, float), magnified)

    def waterline(self) -> float:
        """The share of the height from which there is water: the farthest object floats there. Else the middle."""
        if self.surface is not None:
            return self.surface
        return float(self.boxes[:, 3].min()) if len(self.boxes) else 0.5


class Pictures:
    def __init__(
        self, records: Sequence[Record], imgsz: ImageSize, tile: int | None, cache: bool, native: float = 0.0
    ) -> None:
        """`native` is the chance of a crop at the image's own scale, where there are no tiles."""
        self.records, self._tile, self._crop_share = records, tile, 1 - WHOLE_SHARE if tile else native
        self._placements = [Placement.of(record.width, record.height, imgsz, "fit") for record in records]
        # One canvas that fits nearly every picture, so that wide footage does not pay for a square.
        canvases = [placement.canvas for placement in self._placements]
        self.canvas = np.array([tile, tile]) if tile else np.percentile(canvases, 90, axis=0, method="higher")
        self._room = CACHE_BYTES if cache else 0
        self._kept: dict[int, np.ndarray | None] = {}
        self._long_side = math.inf if self._crop_share else HEADROOM * self.canvas.max()
        largest = max(
            3 * r.width * r.height * min(1, self._long_side / max(r.width, r.height, 1)) ** 2 for r in records
        )
        self._recently_read = lru_cache(int(RECENT_BYTES / max(largest, 1)))(self._read)

    def epoch(self) -> np.ndarray:
        """The records that one epoch draws. With tiles, an image comes once per tile that holds objects."""
        if self._tile is None:
            return np.arange(len(self.records))
        counts = [
            sum(
                len(cropped(record, window).objects()[1]) > 0
                for window in tile_grid(record.width, record.height, self._tile)
            )
            for record in self.records
        ]
        return np.repeat(np.arange(len(self.records)), np.maximum(counts, 1))

    def draw(self, index: int, rng: np.random.Generator) -> Picture:
        record, pixels = self.records[index], self.pixels(index)
        sides = np.array([record.width, record.height])
        fits = (sides <= self.canvas).all()
        if not self._crop_share or pixels is None or fits or (lot := rng.random() / self._crop_share) >= 1:
            return Picture.of(pixels, record, self._placements[index].resized)
        size, centres = np.minimum(self.canvas, sides), to_centres(record.objects()[0])[:, :2]
        around = len(centres) and lot < AROUND_SHARE
        point = rng.choice(centres) if around else sides * rng.random(2)
        corner = (point - size * rng.random(2)).clip(0, sides - size).round().astype(int)
        left, top, right, bottom = window = np.concatenate([corner, corner + size])
        return Picture.of(
            pixels[top:bottom, left:right], cropped(record, window), size.tolist(), sides.max() / size.max()
        )

    def pixels(self, index: int) -> np.ndarray | None:
        if index in self._kept:
            return self._kept[index]
        image = self._recently_read(index)
        if image is None or image.nbytes <= self._room:
            self._room -= 0 if image is None else image.nbytes
            self._kept[index] = image
        return image

    def _read(self, index: int) -> np.ndarray | None:
        try:
            image = read_image(self.records[index].path, self._long_side)
        except BadImageError as error:
            log.warning("%s It is left out of training.", error)
            return None
        return rescale(image, min(1, self._long_side / max(image.shape[:2])))
