"""The one inference path: resize or tile a picture, run a backend, and map its candidates back to the picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

import numpy as np

from marinedet.backends.base import Backend, Outputs
from marinedet.boxes import tile_grid
from marinedet.card import ImageSize, ModelCard
from marinedet.errors import MarinedetError
from marinedet.inference.candidates import Candidates
from marinedet.inference.seams import in_context, joined
from marinedet.media.resize import Placement, padded_side

MAP_CONF = 0.001  # mAP ranks everything above this
MANY = 8  # pictures


@dataclass(frozen=True)
class View:
    """One input of the network: a whole picture, or a tile of it."""

    window: np.ndarray  # its corners in the picture
    placement: Placement
    pixels: np.ndarray

    def candidates(self, outputs: Outputs, floor: float) -> Candidates:
        scores, boxes = outputs
        if not np.isfinite(scores.sum() + boxes.sum()):
            raise MarinedetError("The model's outputs are not finite numbers: its weights are damaged or diverged.")
        rows = np.unique(np.flatnonzero(scores.ravel() >= floor) // scores.shape[1])
        corner = np.tile(self.window[:2], 2).astype(np.float32)
        return Candidates(scores[rows], self.placement.restore(boxes[rows]) + corner)


Prepared = list[View]  # the whole picture, and then its tiles


@dataclass(frozen=True)
class Pipeline:
    backend: Backend
    card: ModelCard
    imgsz: ImageSize
    tile: int | None = None

    @classmethod
    def of(cls, backend: Backend, card: ModelCard, imgsz: ImageSize | None, tile: int | None) -> "Pipeline":
        """What is None follows the card."""
        tile = card.tile_for(tile)
        if size := backend.size:
            fits = imgsz in (None, size, max(size)) and (tile or 0) <= min(size)
            if not fits:
                raise MarinedetError(
                    f"This export takes only {size[1]}x{size[0]} inputs, which imgsz and tile must fit. "
                    "Leave them out, or export it again at their size or with dynamic=True."
                )
        return cls(backend, card, size or imgsz or card.imgsz, tile)

    def for_pictures(self, count: float) -> "Pipeline":
        """The quickest way through this many pictures."""
        return replace(self, backend=self.backend.for_throughput()) if count >= MANY else self

    def placement(self, width: int, height: int) -> Placement:
        return Placement.of(width, height, self.imgsz, self.card.resize)

    def prepare(self, image: np.ndarray) -> Prepared:
        """Safe to call from several threads."""
        height, width = image.shape[:2]
        whole = self.placement(width, height)
        views = [View(np.array([0, 0, width, height]), whole, whole.apply(image))]
        if self.tile and max(width, height) > self.tile:
            size = min(self.tile, width), min(self.tile, height)
            rows, columns = self.backend.size or (padded_side(size[1]), padded_side(size[0]))
            native = Placement(size, size, (columns, rows))
            for window in tile_grid(width, height, self.tile):
                views.append(View(window, native, native.apply(image[window[1] : window[3], window[0] : window[2]])))
        return views

    def infer(self, batch: Sequence[Prepared]) -> Iterator[Outputs]:
        """The network's outputs for every view, in order: scores (N, K), and boxes (N, 4) in input pixels."""
        for _, same_size in groupby((view.pixels for views in batch for view in views), key=np.shape):
            while chunk := list(islice(same_size, self.backend.batch)):
                yield from zip(*self.backend(np.stack(chunk) if len(chunk) > 1 else chunk[0][None]), strict=True)

    def decode(self, views: Prepared, outputs: Iterator[Outputs], floor: float) -> Candidates:
        """One picture's candidates with a score of at least `floor`. It takes as many outputs as it has views."""
        if not (self.tile and len(views) > 1):
            return views[0].candidates(next(outputs), floor)
        whole = views[0].candidates(next(outputs), min(floor, MAP_CONF))  # its faint scores still weigh on the tiles'
        tiles = [tile.candidates(next(outputs), floor) for tile in views[1:]]
        windows = np.stack([view.window for view in views])
        objects = joined([whole[whole.scores.max(axis=1) >= floor], *tiles], windows, self.tile)
        return in_context(objects, whole, views[0].placement.scale)

    def run(self, batch: Sequence[Prepared], floor: float = MAP_CONF) -> list[Candidates]:
        outputs = self.infer(batch)
        return [self.decode(views, outputs, floor) for views in batch]
