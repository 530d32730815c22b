"""What a user meets at one confidence threshold: the confusion matrix, and precision and recall from it."""

from collections.abc import Sequence

import numpy as np

from marinedet.boxes import areas, intersections, pairwise_iou
from marinedet.data.records import ANY_CLASS, Record
from marinedet.inference.results import Boxes

MATCH_IOU = 0.5


def confusion_matrix(records: Sequence[Record], found: Sequence[Boxes], classes: int) -> np.ndarray:
    """(K + 1, K + 1) counts: rows are true classes and columns predicted ones. The last of each is background."""
    matrix = np.zeros((classes + 1, classes + 1), np.int64)
    for record, boxes in zip(records, found, strict=True):
        truths, labels = record.objects()
        overlaps = pairwise_iou(boxes.xyxy, truths)
        inside = intersections(boxes.xyxy, record.boxes[record.crowd]) >= MATCH_IOU * areas(boxes.xyxy)[:, None]
        regions = record.labels[record.crowd]
        excused = (inside & ((regions == ANY_CLASS) | (regions == boxes.cls[:, None]))).any(axis=1)
        free = np.ones(len(labels), bool)
        for index, label in enumerate(boxes.cls):
            fit = np.where(free & (overlaps[index] >= MATCH_IOU), overlaps[index] + (labels == label), 0)
            if fit.any():
                free[fit.argmax()] = False
                matrix[labels[fit.argmax()], label] += 1
            elif not excused[index]:
                matrix[classes, label] += 1
        np.add.at(matrix[:, classes], labels[free], 1)
    return matrix


def precision_and_recall(matrix: np.ndarray, label: int | None = None) -> dict[str, float | None]:
    """Of one class, or over all objects. None where there is nothing to divide by."""
    chosen = slice(-1) if label is None else label
    right, predicted, present = (x[chosen].sum() for x in (matrix.diagonal(), matrix.sum(axis=0), matrix.sum(axis=1)))
    return {
        "precision": float(right / predicted) if predicted else None,
        "recall": float(right / present) if present else None,
    }
