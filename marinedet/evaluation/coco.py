"""COCO metrics, by pycocotools."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from marinedet.boxes import to_coco
from marinedet.data.records import ANY_CLASS, Record
from marinedet.inference.results import Boxes

THRESHOLDS: dict[str, slice | int] = {"mAP": slice(None), "mAP50": 0, "mAP75": 5, "mAP90": 8}  # on the IoU axis
SIZES = ("small", "medium", "large")


def _mean(precision: np.ndarray) -> float | None:
    """None where there are no objects to find, which pycocotools marks with -1."""
    known = precision[precision >= 0]
    return float(known.mean()) if known.size else None


@dataclass(frozen=True)
class CocoScores:
    precision: np.ndarray  # (10 IoU thresholds, 101 recalls, K classes, sizes: all and then SIZES)
    confidence: np.ndarray  # likewise: the threshold that reaches each recall

    def by_threshold(self, label: int | None = None) -> dict[str, float | None]:
        classes = slice(None) if label is None else label
        return {name: _mean(self.precision[rows, :, classes, 0]) for name, rows in THRESHOLDS.items()}

    def by_size(self) -> dict[str, float | None]:
        return {f"mAP_{size}": _mean(self.precision[..., index]) for index, size in enumerate(SIZES, start=1)}

    def curve(self, label: int) -> np.ndarray:
        """Precision at recalls 0, 0.01, ... 1, at IoU 0.5."""
        return self.precision[0, :, label, 0]

    def best_conf(self, label: int) -> float | None:
        """The threshold with the highest F1 at IoU 0.5. None if nothing is found."""
        precision, recall = self.curve(label).clip(min=0), np.linspace(0, 1, 101)
        f1 = precision * recall / np.maximum(precision + recall, 1e-9)
        # Rounded down, so that as printed it still keeps the last detection that it counts.
        return int(1000 * self.confidence[0, f1.argmax(), label, 0]) / 1000 if f1.any() else None


def _indexed(images: int, classes: int, annotations: list[dict[str, Any]]) -> COCO:
    for number, annotation in enumerate(annotations, start=1):
        annotation.update(id=number, area=annotation["bbox"][2] * annotation["bbox"][3])
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(images)],
        "categories": [{"id": index} for index in range(classes)],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def coco_scorer(records: Sequence[Record], found: Sequence[Boxes], classes: int, sizes: bool) -> COCOeval:
    """pycocotools' evaluator, after it has run. Image and category ids are positions."""
    truths = [
        {"image_id": index, "category_id": category, "bbox": box, "iscrowd": crowd}
        for index, record in enumerate(records)
        for box, label, crowd in zip(
            to_coco(record.boxes).tolist(), record.labels.tolist(), record.crowd.tolist(), strict=True
        )
        for category in (range(classes) if label == ANY_CLASS else [label])
    ]
    guesses = [
        {"image_id": index, "category_id": label, "bbox": box, "score": score}
        for index, boxes in enumerate(found)
        for box, label, score in zip(to_coco(boxes.xyxy).tolist(), boxes.cls.tolist(), boxes.conf.tolist(), strict=True)
    ]
    with redirect_stdout(io.StringIO()):
        scorer = COCOeval(_indexed(len(records), classes, truths), _indexed(len(records), classes, guesses), "bbox")
        scorer.params.maxDets = [100]
        scorer.params.areaRng = scorer.params.areaRng[: None if sizes else 1]
        scorer.evaluate()
        scorer.accumulate()
    return scorer


def coco_scores(records: Sequence[Record], found: Sequence[Boxes], classes: int, sizes: bool = True) -> CocoScores:
    """Without `sizes` it scores one area range, not four, and `by_size` is not available."""
    tables = coco_scorer(records, found, classes, sizes).eval
    return CocoScores(tables["precision"][..., 0], tables["scores"][..., 0])
