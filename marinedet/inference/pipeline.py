"""The one inference path: resize, run a backend, and turn its candidates into detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from marinedet.backends.base import Backend
from marinedet.boxes import areas, to_coco
from marinedet.card import ImageSize, ModelCard
from marinedet.errors import MarinedetError, did_you_mean
from marinedet.inference.results import Boxes
from marinedet.media.resize import Placement
from marinedet.names import shared_classes

Prepared = tuple[Placement, np.ndarray]
PAIRS_PER_DETECTION = 10  # bounds the work of duplicate removal at a low threshold


@dataclass(frozen=True)
class Candidates:
    """All that the network proposed for one picture."""

    scores: np.ndarray  # (N, K)
    boxes: np.ndarray  # (N, 4) corners in the original picture

    def _strongest(self, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, iou: float, most: int) -> Boxes:
        """Remove duplicates within each group."""
        scores = self.scores[rows, labels]
        order = np.argsort(-scores, kind="stable")[: PAIRS_PER_DETECTION * most]
        order = order[areas(self.boxes[rows[order]]) > 0]
        kept = cv2.dnn.NMSBoxesBatched(to_coco(self.boxes[rows[order]]), scores[order], groups[order], 0, iou)  # type: ignore[arg-type]
        order = order[np.asarray(kept, np.int64)[:most]]
        return Boxes(self.boxes[rows[order]], scores[order], labels[order])

    def detections(self, conf: float, iou: float, most: int, classes: Sequence[int] | None = None) -> Boxes:
        """One label per candidate and one box per object. `classes` filters; it never changes a label."""
        labels = self.scores.argmax(axis=1)
        wanted = True if classes is None else np.isin(labels, classes)
        rows = np.flatnonzero((self.scores.max(axis=1) >= conf) & wanted)
        return self._strongest(rows, labels[rows], np.zeros(len(rows), np.int32), iou, most)

    def ranking(self, conf: float, iou: float, most: int) -> Boxes:
        """Every plausible (box, class) pair, as mAP expects."""
        rows, labels = np.nonzero(self.scores >= conf)
        return self._strongest(rows, labels, labels.astype(np.int32), iou, most)


@dataclass(frozen=True)
class Pipeline:
    backend: Backend
    card: ModelCard
    imgsz: ImageSize

    def placement(self, width: int, height: int) -> Placement:
        return Placement.of(width, height, self.imgsz, self.card.resize)

    def prepare(self, image: np.ndarray) -> Prepared:
        """Safe to call from several threads."""
        placement = self.placement(image.shape[1], image.shape[0])
        return placement, placement.apply(image)

    def run(self, batch: Sequence[Prepared]) -> list[Candidates]:
        """The inputs must be of one size."""
        scores, boxes = self.backend(np.stack([pixels for _, pixels in batch]))
        if not (np.isfinite(scores).all() and np.isfinite(boxes).all()):
            raise MarinedetError("The model's outputs are not finite numbers: its weights are damaged or diverged.")
        return [Candidates(scores[n], placement.restore(boxes[n])) for n, (placement, _) in enumerate(batch)]


def chosen_classes(wanted: Sequence[str] | None, names: Sequence[str]) -> list[int]:
    """Indices for `classes=`, whose entries are names or, failing that, numbers."""
    if wanted is None:
        return list(range(len(names)))
    chosen = shared_classes(wanted, names)
    for position, word in enumerate(wanted):
        if position not in chosen:
            if not (word.isdecimal() and int(word) < len(names)):
                raise MarinedetError(f"The model has no class '{word}'. {did_you_mean(word, names)}")
            chosen[position] = int(word)
    return sorted(set(chosen.values()))
