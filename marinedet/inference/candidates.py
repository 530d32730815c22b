"""From all that a network proposes to a short list of detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from marinedet.boxes import areas, to_coco
from marinedet.inference.results import Boxes

PAIRS_PER_DETECTION = 10  # bounds the work of duplicate removal at a low threshold


def without_duplicates(boxes: np.ndarray, scores: np.ndarray, groups: np.ndarray, iou: float, most: int) -> np.ndarray:
    """Indices of the strongest boxes, none of which overlaps a stronger one of its group by more than `iou`."""
    order = np.argsort(-scores, kind="stable")[: PAIRS_PER_DETECTION * most]
    order = order[areas(boxes[order]) > 0]
    # A box is never removed by a weaker one, so if the strongest few give enough, the others cannot matter.
    for head in (order[: 2 * most], order):
        kept = cv2.dnn.NMSBoxesBatched(to_coco(boxes[head]), scores[head], groups[head].astype(np.int32), 0, iou)  # type: ignore[arg-type]
        if len(kept) >= most or len(head) == len(order):
            break
    return order[np.asarray(kept, np.int64)[:most]]


@dataclass(frozen=True)
class Candidates:
    """What the network proposed for one picture."""

    scores: np.ndarray  # (N, K)
    boxes: np.ndarray  # (N, 4) corners in the original picture

    def __getitem__(self, rows: np.ndarray) -> "Candidates":
        return Candidates(self.scores[rows], self.boxes[rows])

    def distinct(self, iou: float, most: int) -> "Candidates":
        """One for each object, whatever its class, strongest first."""
        return self[without_duplicates(self.boxes, self.scores.max(axis=1), np.zeros(len(self.boxes)), iou, most)]

    def detections(self, conf: float, iou: float, most: int, classes: Sequence[int] | None = None) -> Boxes:
        """One label per candidate and one box per object. `classes` filters; it never changes a label."""
        wanted = True if classes is None else np.isin(self.scores.argmax(axis=1), classes)
        kept = self[(self.scores.max(axis=1) >= conf) & wanted].distinct(iou, most)
        return Boxes(kept.boxes, kept.scores.max(axis=1), kept.scores.argmax(axis=1))

    def ranking(self, conf: float, iou: float, most: int) -> Boxes:
        """Every plausible (box, class) pair, as mAP expects."""
        rows, labels = np.nonzero(self.scores >= conf)
        pairs = Boxes(self.boxes[rows], self.scores[rows, labels], labels)
        return pairs[without_duplicates(pairs.xyxy, pairs.conf, labels, iou, most)]
