"""What training draws from a dataset: whole images, or crops at their own scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from marinedet.boxes import intersections, tile_grid, to_centres
from marinedet.card import ImageSize
from marinedet.data.crops import cropped
from marinedet.data.records import Record
from marinedet.media.resize import Placement
from marinedet.training.decoded import Decoded

HEADROOM = 1.5  # pixels kept per input pixel, so that a crop still has detail to show
WHOLE_SHARE = 0.1  # of tiled training's pictures
AROUND_SHARE = 0.72  # of the crops, which are placed around an object; the others fall anywhere


@dataclass(frozen=True)
class Picture:
    """An image, or one crop of it, before augmentation."""

    pixels: np.ndarray | None  # None for an image that turns out to be damaged
    boxes: np.ndarray  # as fractions of its sides; a crop's may overrun it
    labels: np.ndarray
    crowds: np.ndarray  # boxes that are neither objects nor background
    waterline: float  # the share of its height from which there is water
    size: np.ndarray  # width and height as inference would resize it
    magnified: float = 1.0  # the image's long side over this picture's

    @classmethod
    def of(cls, pixels: np.ndarray | None, record: Record, size: Sequence[int]) -> "Picture":
        boxes, crowd = record.boxes / ([record.width, record.height] * 2), record.crowd
        waterline = boxes[:, 3].min() if len(boxes) else 0.5  # the farthest object floats there
        return cls(pixels, boxes[~crowd], record.labels[~crowd], boxes[crowd], waterline, np.array(size, float))

    def part(self, window: np.ndarray) -> "Picture":
        """A window of it, in whole pixels, to be shown at its own scale."""
        assert self.pixels is not None
        (left, top, right, bottom), sides = window, np.tile(self.pixels.shape[1::-1], 2)
        corner, size = np.tile(window[:2], 2), window[2:] - window[:2]
        inside = intersections(self.boxes * sides, window[None])[:, 0] > 0
        boxes, crowds = ((x * sides - corner) / np.tile(size, 2) for x in (self.boxes[inside], self.crowds))
        return replace(
            self,
            pixels=self.pixels[top:bottom, left:right],
            boxes=boxes,
            labels=self.labels[inside],
            crowds=crowds,
            waterline=(self.waterline * sides[1] - top) / size[1],
            size=size.astype(float),
            magnified=sides.max() / size.max(),
        )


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
        long_side = HEADROOM * self.canvas.max()
        needs_full = self._crop_share and any(max(record.width, record.height) > long_side for record in records)
        full_share = np.clip(self._crop_share, 0.5, 1 - WHOLE_SHARE) if needs_full else 0.0
        self.shrunk = Decoded(records, long_side, 1 - full_share, cache)
        self._full = Decoded(records, math.inf, full_share, cache)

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
        record, resized = self.records[index], self._placements[index].resized
        sides = np.array([record.width, record.height])
        if not self._crop_share or (sides <= self.canvas).all() or (lot := rng.random() / self._crop_share) >= 1:
            return Picture.of(self.shrunk[index], record, resized)
        whole = Picture.of((self._full if sides.max() > self.shrunk.long_side else self.shrunk)[index], record, resized)
        size, centres = np.minimum(self.canvas, sides), to_centres(record.objects()[0])[:, :2]
        point = rng.choice(centres) if len(centres) and lot < AROUND_SHARE else sides * rng.random(2)
        corner = (point - size * rng.random(2)).clip(0, sides - size).round().astype(int)
        return whole if whole.pixels is None else whole.part(np.concatenate([corner, corner + size]))
