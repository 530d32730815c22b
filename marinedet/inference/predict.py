"""The predict verb."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from marinedet.files import new_run_folder
from marinedet.inference.detector import open_detector
from marinedet.inference.results import Results
from marinedet.inference.window import Window
from marinedet.inference.writers import Saver, json_line
from marinedet.media.frames import SourceEvent
from marinedet.media.images import BadImageError
from marinedet.media.sources import Input, Stream, find_inputs, kind_of
from marinedet.options.declare import given_options
from marinedet.options.inference import PredictOptions
from marinedet.process import keep_freed_memory, stop_requests
from marinedet.progress import log, tracked
from marinedet.threads import Behind, usable_cores

Sink = Callable[[Results | SourceEvent], object]


@dataclass
class PredictResult:
    folder: Path | None  # None if nothing was saved
    images: int = 0  # stills and frames
    counts: Counter[str] = field(default_factory=Counter)  # detections by class
    failed: list[Path] = field(default_factory=list)
    seconds: float = 0.0
    dropped: int = 0  # live frames passed over
    losses: int = 0  # times that a live source was lost


def _inputs(options: PredictOptions) -> list[Input]:
    if options.source != "demo" or Path("demo").exists():
        return find_inputs(options.source, skip=options.project)  # earlier runs' annotated pictures are no input
    from marinedet.data.demo import demo_folder

    log.info("The source is demo: synthetic scenes.")
    return find_inputs(demo_folder() / "images/val")


def _sinks(
    options: PredictOptions, inputs: Sequence[Input], names: Sequence[str], folder: Path | None, stack: ExitStack
) -> list[Sink]:
    """JSON comes first, and is written at once. Drawing and encoding go on behind the next frame's inference."""
    sinks: list[Sink] = []
    saver = Saver(folder, inputs, names, options) if folder and options.saves_pictures_or_labels else None
    if options.save_json:
        mode = "a" if isinstance(inputs[0], Stream) else "w"  # what a camera once saw cannot be found again
        to_file = folder and options.save_json is True
        lines = stack.enter_context((folder / "predictions.jsonl").open(mode)) if folder and to_file else sys.stdout
        sinks.append(lambda news: (lines.write(json_line(news)), lines.flush()))
    if saver:
        stack.callback(saver.close)
        only_stills = set(map(kind_of, inputs)) == {"still"}
        sinks.append(stack.enter_context(Behind(saver.save, min(4, usable_cores()) if only_stills else 1)))
    return sinks


def predict(**given: Any) -> PredictResult:
    """Detect objects in images, video or a live stream. Takes the options of `marinedet predict`."""
    options = PredictOptions(**given_options(PredictOptions, given))
    inputs = _inputs(options)
    window = Window() if options.show else None
    detector = open_detector(options)
    saving = options.saves_pictures_or_labels or options.save_json is True
    folder = new_run_folder(options.project, options.name or "predict", options.exist_ok) if saving else None
    outcome, began = PredictResult(folder), time.perf_counter()
    places = {item.name if isinstance(item, Stream) else str(item): index for index, item in enumerate(inputs)}
    what = next(iter(places)) if len(places) == 1 else f"{len(places)} files"
    log.info("Running %s with %s on %s.", options.model, detector.pipeline.backend.description, what)

    keep_freed_memory()
    with stop_requests() as stop, tracked("Predicting") as job, ExitStack() as stack:
        sinks = _sinks(options, inputs, detector.card.names, folder, stack)
        stack.callback(window.close) if window else None
        for news in stack.enter_context(closing(detector.run(inputs, stop))):
            if isinstance(news, BadImageError):
                log.warning("%s", news)
                outcome.failed.append(news.source)
                continue
            for sink in sinks if news is not None else ():
                sink(news)  # type: ignore[arg-type]
            if window and not window.show(news):
                break
            if not isinstance(news, Results):
                outcome.losses += news is not None and news.event == "source_lost"
                continue
            outcome.images += 1
            outcome.dropped += news.dropped or 0
            outcome.counts.update(news.names[label] for label in news.boxes.cls.tolist())
            if news.age is None:
                job.report((places[news.source] + news.done) / len(inputs))
            else:
                job.report(None, f"{outcome.images} frames, {outcome.dropped} dropped, {1000 * news.age:.0f} ms old")
    outcome.seconds = time.perf_counter() - began
    if stop.is_set():
        log.info("Stopped after %d frames.%s", outcome.images, f" Saved to {folder}" if folder else "")
        raise KeyboardInterrupt
    return outcome
