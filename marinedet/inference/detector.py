"""The detector that Python programs use."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from marinedet.backends.loading import StoredModel
from marinedet.errors import MarinedetError
from marinedet.inference.pipeline import Pipeline, Prepared
from marinedet.inference.results import Results
from marinedet.media.images import read_image
from marinedet.media.sources import image_paths
from marinedet.names import chosen_classes
from marinedet.options.declare import given_options
from marinedet.options.inference import DetectorOptions
from marinedet.progress import log
from marinedet.threads import map_ahead

Source = str | Path | np.ndarray | Image.Image
Loaded = tuple[Path | None, np.ndarray, Prepared]
CROWDED, SURE = 0.6, 0.25  # a share of the candidates, and the confidence that makes them real objects


def _as_bgr(picture: np.ndarray | Image.Image) -> np.ndarray:
    if isinstance(picture, Image.Image):
        return cv2.cvtColor(np.asarray(ImageOps.exif_transpose(picture).convert("RGB")), cv2.COLOR_RGB2BGR)
    channels = picture.shape[2] if picture.ndim == 3 else 1
    if picture.dtype != np.uint8 or picture.ndim not in (2, 3) or channels not in (1, 3, 4) or not picture.size:
        raise MarinedetError(
            f"An image array must be uint8 (H, W, 3) in BGR order, not {picture.dtype} {picture.shape}."
        )
    return (
        picture if channels == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
    )


class Detector:
    """A loaded model. Call it on a path, folder, glob, BGR array or PIL image, or on a list of them."""

    def __init__(self, model: str | Path | None = None, **options: Any) -> None:
        """Takes the model's options of `marinedet predict`, such as imgsz, conf, classes and device."""
        self.options = DetectorOptions(**given_options(DetectorOptions, {"model": model, **options}))
        self.stored = StoredModel(self.options.model, self.options.activation, self.options.queries)
        self.card = self.stored.card
        self.names = dict(enumerate(self.card.names))
        self.classes = chosen_classes(self.options.classes, self.card.names)
        backend = self.stored.backend(self.options.backend, self.options.device)
        self.pipeline = Pipeline(
            backend,
            self.card,
            self.options.imgsz or self.card.imgsz,
            (self.card.tile if self.options.tile is None else self.options.tile) or None,
        )
        self._warned = False

    def __call__(self, source: Source | Iterable[Source]) -> list[Results]:
        """A result for each picture. Each holds its picture, so use `stream` for many."""
        if isinstance(source, np.ndarray | Image.Image):
            return [self.detect(self.load(source))]
        return list(self.stream(source))

    def stream(self, source: Source | Iterable[Source]) -> Iterator[Results]:
        """The same results, one at a time and in constant memory."""
        for item in [source] if isinstance(source, Source) else source:
            if isinstance(item, str | Path):
                yield from map(self.detect, map_ahead(self.load, image_paths(item), threads=1))
            else:
                yield self.detect(self.load(item))

    def load(self, picture: Path | np.ndarray | Image.Image) -> Loaded:
        """Decode and resize. Safe to call from other threads while `detect` runs."""
        if not isinstance(picture, Path | np.ndarray | Image.Image):
            raise MarinedetError(f"Expected a path, a NumPy array or a PIL image, not {type(picture).__name__}.")
        path, image = (picture, read_image(picture)) if isinstance(picture, Path) else (None, _as_bgr(picture))
        return path, image, self.pipeline.prepare(image)

    def detect(self, loaded: Loaded) -> Results:
        path, image, prepared = loaded
        (candidates,) = self.pipeline.run([prepared], self.options.conf)
        boxes = candidates.detections(self.options.conf, self.options.iou, self.options.max_det, self.classes)
        if (
            len(boxes) >= CROWDED * self.card.settings.get("queries", np.inf)
            and np.median(boxes.conf) >= SURE
            and not self._warned
        ):
            self._warned = True
            log.warning(
                "A picture has close to the %d objects that this model can find. Raise queries=.",
                self.card.settings["queries"],
            )
        return Results(boxes, self.names, image, path)


def open_detector(options: DetectorOptions, batch: int = 8) -> Detector:
    """The detector that a verb's options describe."""
    return Detector(**{name: getattr(options, name) for name in DetectorOptions.__dataclass_fields__})
