"""The predict verb."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from marinedet.errors import MarinedetError
from marinedet.files import new_run_folder
from marinedet.inference.detector import Loaded, open_detector
from marinedet.inference.results import Results
from marinedet.media.images import BadImageError, is_image_name, write_image
from marinedet.media.sources import image_paths
from marinedet.options.declare import given_options
from marinedet.options.inference import PredictOptions
from marinedet.progress import log, tracked
from marinedet.threads import map_ahead, usable_cores


@dataclass
class PredictResult:
    folder: Path | None  # None if nothing was saved
    images: int = 0
    counts: Counter[str] = field(default_factory=Counter)  # detections by class
    failed: list[Path] = field(default_factory=list)
    seconds: float = 0.0


def _sources(options: PredictOptions) -> list[Path]:
    if options.source != "demo" or Path("demo").exists():
        return image_paths(options.source, skip=options.project)  # earlier runs' annotated pictures are no input
    from marinedet.data.demo import demo_folder

    log.info("The source is demo: synthetic scenes.")
    return image_paths(demo_folder() / "images/val")


def _targets(paths: list[Path], folder: Path) -> dict[Path, Path]:
    """Where each annotated picture goes. Folders are mirrored, so that files of one name stay apart."""
    base = os.path.commonpath([os.path.abspath(path.parent) for path in paths])  # noqa: PTH100 (links stay as named)
    targets = {path: folder / os.path.relpath(path, base) for path in paths}
    targets = {path: to if is_image_name(to.name) else to.with_name(f"{to.name}.jpg") for path, to in targets.items()}
    if clashes := {path.resolve() for path in paths} & {to.resolve() for to in targets.values()}:
        raise MarinedetError(f"Saving to {folder} would overwrite the source {min(clashes)}. Choose another name=.")
    return targets


def json_line(result: Results) -> str:
    height, width = result.orig_img.shape[:2]
    frame = {"source": str(result.path), "frame": result.frame, "width": width, "height": height}
    return json.dumps(frame | {"detections": result.summary()}) + "\n"


def predict(**given: Any) -> PredictResult:
    """Detect objects in image files and save what was found. Takes the options of `marinedet predict`."""
    options = PredictOptions(**given_options(PredictOptions, given))
    paths = _sources(options)
    detector = open_detector(options)
    saving = options.save or options.save_json
    folder = new_run_folder(options.project, options.name or "predict", options.exist_ok) if saving else None
    targets = _targets(paths, folder) if folder and options.save else {}
    outcome, began = PredictResult(folder), time.perf_counter()
    log.info("Running %s with %s on %d images.", options.model, detector.pipeline.backend.description, len(paths))

    def load(path: Path) -> Loaded | None:
        try:
            return detector.load(path)
        except BadImageError as error:
            log.warning("%s", error)
            outcome.failed.append(path)
            return None

    def save(result: Results) -> Results:
        if result.path in targets:
            write_image(targets[result.path], result.plot())
        return result

    threads = min(4, usable_cores())
    found: Iterator[Results] = map(detector.detect, filter(None, map_ahead(load, paths, threads)))
    with ExitStack() as stack:
        job = stack.enter_context(tracked("Predicting"))
        lines = (
            stack.enter_context((folder / "predictions.jsonl").open("w", 1)) if folder and options.save_json else None
        )
        for result in map_ahead(save, found, threads if targets else 0):
            if lines:
                lines.write(json_line(result))
            outcome.images += 1
            outcome.counts.update(result.names[label] for label in result.boxes.cls.tolist())
            job.report((outcome.images + len(outcome.failed)) / len(paths))
    outcome.seconds = time.perf_counter() - began
    return outcome
