"""mAP on resamples of the validation images, from the COCO results that `val save_json=True` writes."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from marinedet.data.records import Record
from marinedet.evaluation.coco import coco_scorer
from marinedet.inference.results import Boxes

RECALLS = np.linspace(0, 1, 101)


def resamples(images: int, count: int = 1000) -> np.ndarray:
    """How often each image is drawn: (1 + count, images). The first row is the set itself.

    Every model meets the same draws, so differences between models are paired.
    """
    drawn = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), count)
    return np.concatenate([np.ones((1, images), int), drawn])


def read_results(path: Path, records: Sequence[Record]) -> list[Boxes]:
    rows = defaultdict(list)
    for entry in json.loads(path.read_text()):
        x, y, width, height = entry["bbox"]
        rows[entry["image_id"]].append([x, y, x + width, y + height, entry["score"], entry["category_id"]])
    tables = [np.array(rows[record.key]).reshape(-1, 6) for record in records]
    return [Boxes(table[:, :4], table[:, 4], table[:, 5].astype(int)) for table in tables]


def resampled_map(records: Sequence[Record], found: Sequence[Boxes], classes: int, draws: np.ndarray) -> np.ndarray:
    """One mAP for each row of `draws`. The matching is pycocotools'; only the weights of the images change."""
    scorer = coco_scorer(records, found, classes, sizes=False)
    precision = np.full((classes, len(draws)), np.nan)
    for label in range(classes):
        entries = [entry for entry in scorer.evalImgs if entry and entry["category_id"] == label]
        order = np.argsort(-np.concatenate([entry["dtScores"] for entry in entries]), kind="stable")
        image = np.concatenate([np.full(len(entry["dtIds"]), entry["image_id"]) for entry in entries])[order]
        hits = np.concatenate([entry["dtMatches"] for entry in entries], axis=1)[:, order] > 0  # (10, detections)
        objects = draws @ [(record.labels == label).sum() for record in records]
        ranks = draws[:, image].cumsum(axis=1)
        total = np.zeros(len(draws))
        for at in map(np.flatnonzero, hits):  # only the hits can be peaks of the curve
            right = draws[:, image[at]].cumsum(axis=1)
            curve = np.pad(right / np.maximum(ranks[:, at], 1), [(0, 0), (0, 1)])
            envelope = np.maximum.accumulate(curve[:, ::-1], axis=1)[:, ::-1]
            reached = (right[:, None] / np.maximum(objects, 1)[:, None, None] < RECALLS[:, None]).sum(axis=2)
            total += np.take_along_axis(envelope, reached, axis=1).mean(axis=1)
        precision[label] = np.where(objects > 0, total / len(hits), np.nan)
    result = np.nanmean(precision, axis=0)
    assert abs(result[0] - scorer.eval["precision"].mean()) < 1e-6, "the unweighted row must be pycocotools' own mAP"
    return result


def with_interval(values: np.ndarray, form: str) -> str:
    """The set's own figure, and the 95% percentile interval of the resamples."""
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return f"{values[0]:{form}} ({low:{form}} to {high:{form}})"
