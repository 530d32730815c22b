"""The val verb."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marinedet.boxes import to_coco
from marinedet.data.load import load_dataset
from marinedet.data.records import Record
from marinedet.errors import MarinedetError
from marinedet.evaluation.classes import CommonClasses
from marinedet.evaluation.coco import CocoScores, coco_scores
from marinedet.evaluation.confusion import confusion_matrix, precision_and_recall
from marinedet.evaluation.scan import scan
from marinedet.files import new_run_folder, write_atomically
from marinedet.inference.detector import Detector, open_detector
from marinedet.inference.pipeline import MAP_CONF
from marinedet.inference.results import Boxes, Results
from marinedet.media.draw import contact_sheet, thumbnail
from marinedet.media.images import read_image, write_image
from marinedet.names import listed
from marinedet.options.declare import given_options
from marinedet.options.inference import ValOptions
from marinedet.progress import log
from marinedet.weather.mix import degrade

SAMPLES = 4  # pictures shown for each weather


@dataclass(frozen=True)
class ValResult:
    folder: Path
    model: str
    data: str
    metrics: dict[str, dict[str, Any]]  # as in metrics.json
    parameters: int
    gflops: float
    input_size: tuple[int, int]  # the commonest (width, height), at which GFLOPs are counted


@dataclass(frozen=True)
class Trial:
    """A model's outcome under one weather."""

    ranked: list[Boxes]  # for mAP
    shown: dict[int, Boxes]  # as predict would give them, for each image that could be read
    scores: CocoScores
    confusion: np.ndarray


def _trial(detector: Detector, records: Sequence[Record], common: CommonClasses, weather: str) -> Trial:
    options, classes = detector.options, len(common.names)
    ranked, shown = [Boxes.none()] * len(records), {}
    for index, everything in scan(detector.pipeline, records, weather, min(MAP_CONF, detector.conf)):
        candidates = common.candidates(everything)
        ranked[index] = candidates.ranking(MAP_CONF, detector.iou, options.max_det)
        shown[index] = candidates.detections(detector.conf, detector.iou, options.max_det)
    confusion = confusion_matrix(records, [shown.get(index, Boxes.none()) for index in range(len(records))], classes)
    return Trial(ranked, shown, coco_scores(records, ranked, classes), confusion)


def _metrics(trial: Trial, clear: Trial, names: Sequence[str], conf: float) -> dict[str, Any]:
    overall, baseline = trial.scores.by_threshold(), clear.scores.by_threshold()["mAP"]
    instances = trial.confusion[:-1].sum(axis=1).tolist()
    return {
        **overall,
        **trial.scores.by_size(),
        "kept": (overall["mAP"] or 0) / baseline if baseline else None,
        **precision_and_recall(trial.confusion),
        "conf": conf,
        "images": len(trial.ranked),
        "unreadable": len(trial.ranked) - len(trial.shown),
        "instances": sum(instances),
        "classes": {
            name: trial.scores.by_threshold(label)
            | precision_and_recall(trial.confusion, label)
            | {"instances": count, "best_conf": trial.scores.best_conf(label)}
            for label, (name, count) in enumerate(zip(names, instances, strict=True))
        },
    }


def _coco_results(records: Sequence[Record], found: Sequence[Boxes], category_ids: Sequence[int]) -> bytes:
    return json.dumps(
        [
            {
                "image_id": record.key if record.image_id is None else record.image_id,
                "category_id": category_ids[label],
                "bbox": [round(value, 3) for value in box],
                "score": round(score, 6),
            }
            for record, boxes in zip(records, found, strict=True)
            for box, label, score in zip(
                to_coco(boxes.xyxy).tolist(), boxes.cls.tolist(), boxes.conf.tolist(), strict=True
            )
        ]
    ).encode()


def _draw(folder: Path, trials: dict[str, Trial], records: Sequence[Record], names: Sequence[str], conf: float) -> None:
    from marinedet.evaluation.plots import draw_confusion, draw_pr_curves  # Matplotlib is slow to import

    draw_pr_curves(folder / "pr_curves.png", {weather: trial.scores for weather, trial in trials.items()}, names)
    readable, pictures = sorted(trials["clear"].shown), []
    chosen = readable[:: max(1, len(readable) // SAMPLES)][:SAMPLES]
    for weather, trial in trials.items():
        draw_confusion(folder / f"confusion_{weather}.png", trial.confusion, names, f"{weather}, conf {conf:g}")
        for index in chosen:
            small, scale = thumbnail(degrade(read_image(records[index].path), weather, records[index].key))
            boxes = trial.shown[index]
            pictures.append(
                Results(Boxes(boxes.xyxy * scale, boxes.conf, boxes.cls), dict(enumerate(names)), small).plot()
            )
    if pictures:
        write_image(folder / "samples.jpg", contact_sheet(pictures, len(chosen)))


def val(**given: Any) -> ValResult:
    """Score a model on a dataset, in clear and in simulated weather. Takes the options of `marinedet val`."""
    options = ValOptions(**given_options(ValOptions, given))
    dataset = load_dataset(options.data)
    split = options.split or ("val" if "val" in dataset.splits else "test")
    detector = open_detector(options)
    if detector.pipeline.backend.description.startswith("PyTorch"):
        detector.pipeline.backend.batch = options.batch
    single = options.single_cls or detector.card.provenance.get("single_cls", False)
    common = CommonClasses.of({index: detector.names[index] for index in detector.classes}, dataset, single)
    records = [common.record(record) for record in dataset.split(split)]
    if not any(len(record.objects()[1]) for record in records):
        raise MarinedetError(f"The {split} split of {dataset.name} has no objects of class {listed(common.names)}.")
    if left_out := [name for name, label in zip(dataset.names, common.labels, strict=True) if label < 0]:
        log.warning("Not scored, as the model does not predict them: %s.", listed(left_out))
    log.info(
        "Scoring %s with %s on %s, %s.", options.model, detector.pipeline.backend.description, dataset.title, split
    )

    folder = new_run_folder(options.project, options.name or "val", options.exist_ok)
    trials = {name: _trial(detector, records, common, name) for name in ("clear", *options.weather)}
    sizes = Counter(detector.pipeline.placement(record.width, record.height).canvas for record in records)
    width, height = sizes.most_common(1)[0][0]
    parameters, gflops, (height, width) = detector.stored.cost(height, width)
    metrics = {
        weather: _metrics(trial, trials["clear"], common.names, detector.conf) for weather, trial in trials.items()
    }
    write_atomically(folder / "metrics.json", json.dumps(metrics, indent=1).encode())
    for weather, trial in trials.items() if options.save_json else ():
        name = "predictions.json" if weather == "clear" else f"predictions_{weather}.json"
        write_atomically(folder / name, _coco_results(records, trial.ranked, common.category_ids))
    if options.plots:
        _draw(folder, trials, records, common.names, detector.conf)
    return ValResult(folder, options.model, dataset.title, metrics, parameters, gflops, (width, height))
