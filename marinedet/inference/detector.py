"""The detector that Python programs use."""

import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
from PIL import Image

from marinedet.backends.loading import open_model
from marinedet.errors import MarinedetError
from marinedet.inference.heatmap import heatmap
from marinedet.inference.pipeline import Pipeline, Prepared
from marinedet.inference.results import Results
from marinedet.media.frames import Frame, SourceEvent
from marinedet.media.images import BadImageError, as_bgr, read_image
from marinedet.media.sources import Input, Stream, find_inputs, kind_of
from marinedet.names import chosen_classes
from marinedet.options.declare import given_options
from marinedet.options.inference import DetectorOptions, WatchOptions
from marinedet.progress import log
from marinedet.threads import map_ahead, read_ahead, usable_cores
from marinedet.weather.mix import degrade

Source = str | int | Path | np.ndarray | Image.Image
Loaded = tuple[Frame, Prepared]
CROWDED, SURE = 0.6, 0.25  # a share of the queries, and the confidence that makes them real objects
MAX_LISTED_BYTES = 2 << 30  # of video frames


class Detector:
    """A loaded model. Call it on a BGR array, a PIL image, anything that `source=` takes, or a list of them."""

    def __init__(self, model: str | Path | None = None, **options: Any) -> None:
        """Takes the options of `marinedet predict` that are not about saving, such as imgsz, tile, conf and device."""
        self.options = chosen = WatchOptions(**given_options(WatchOptions, {"model": model, **options}))
        self.stored = open_model(chosen.model, chosen.activation, chosen.queries)
        self.card = self.stored.card
        self.conf = self.card.conf if chosen.conf is None else chosen.conf
        self.iou = self.card.iou if chosen.iou is None else chosen.iou
        self.names = dict(enumerate(self.card.names))
        self.classes = chosen_classes(chosen.classes, self.card.names)
        self._explain = self.stored.explainer(self.classes, self.conf) if chosen.heatmap else None
        self.pipeline = Pipeline.of(
            self.stored.backend(chosen.backend, chosen.device), self.card, chosen.imgsz, chosen.tile
        )
        self._crowd = CROWDED * self.card.settings.get("queries", np.inf)

    @overload
    def __call__(self, source: Source | Iterable[Source], stream: Literal[False] = False) -> list[Results]: ...
    @overload
    def __call__(self, source: Source | Iterable[Source], stream: Literal[True]) -> Iterator[Results]: ...
    def __call__(self, source: Source | Iterable[Source], stream: bool = False) -> Iterable[Results]:
        """A list with a result for each picture. With `stream`, and for a live source, an iterator."""
        if stream or (isinstance(source, str | int) and Stream.named(source)):
            return self.stream(source)
        results, held = [], 0
        for result in self.stream(source):
            results.append(result)
            held += result.orig_img.nbytes * (result.position is not None)
            if held > MAX_LISTED_BYTES:
                raise MarinedetError(
                    f"The frames of {result.source} pass the {MAX_LISTED_BYTES >> 30} GB that a list may hold. "
                    "Add stream=True to get them one at a time."
                )
        return results

    @overload
    def stream(self, source: Source | Iterable[Source], events: Literal[False] = False) -> Iterator[Results]: ...
    @overload
    def stream(self, source: Source | Iterable[Source], events: Literal[True]) -> Iterator[Results | SourceEvent]: ...
    def stream(self, source: Source | Iterable[Source], events: bool = False) -> Iterator[Results | SourceEvent]:
        """Results one at a time, in constant memory. A lost source gives none; `events` also yields the news of it."""
        if not isinstance(source, Source | Iterable):
            raise MarinedetError(f"Expected a path, a NumPy array or a PIL image, not {type(source).__name__}.")
        for item in [source] if isinstance(source, Source) else source:
            if not isinstance(item, str | int | Path):
                yield self._detect(self._prepare(Frame(as_bgr(item))), self.pipeline)
                continue
            for outcome in self.run(find_inputs(item), threading.Event()):
                if isinstance(outcome, BadImageError):
                    raise outcome
                if isinstance(outcome, Results) or (events and outcome):
                    yield outcome

    def run(
        self, inputs: Sequence[Input], stop: threading.Event
    ) -> Generator[Results | SourceEvent | BadImageError | None, None, None]:
        """All that comes of the inputs, in order. A file that cannot be read gives its error, and the rest go on.

        None comes now and then while a lost source is waited for.
        """
        for kind, alike in groupby(inputs, kind_of):
            group = list(alike)
            pipeline = self.pipeline.for_pictures({"still": len(group), "video": np.inf, "stream": 1}[kind])
            loaded = (
                map_ahead(self._still, group, min(4, usable_cores())) if kind == "still" else self._moving(group, stop)
            )

            def finish(item: Any, pipeline: Pipeline = pipeline) -> Any:
                return self._detect(item, pipeline) if isinstance(item, tuple) else item

            for outcome in map_ahead(finish, loaded, pipeline.backend.lanes):
                if stop.is_set():
                    return
                yield outcome

    def _still(self, path: Any) -> Loaded | BadImageError:
        try:
            return self._prepare(Frame(read_image(path), str(path), path))
        except BadImageError as error:
            error.source = path
            return error

    def _moving(
        self, inputs: Iterable[Input], stop: threading.Event
    ) -> Iterator[Loaded | SourceEvent | BadImageError | None]:
        from marinedet.media.live import Watch  # stills need not wait for FFmpeg to load
        from marinedet.media.video import video_frames

        options = self.options
        for item in inputs:
            try:
                if isinstance(item, Path):
                    yield from read_ahead(self._prepare(frame) for frame in video_frames(item, options.vid_stride))
                    continue
                # Nothing is read ahead here: a frame that waited would no longer be the newest.
                for news in Watch(options.timeout, options.reconnect, options.vid_stride, stop).stream(item):
                    if isinstance(news, Frame):
                        yield self._prepare(news)
                        continue
                    if news and news.event == "source_lost":
                        log.warning("Lost %s: %s.", news.source, news.reason)
                    elif news:
                        log.info("%s is back.", news.source)
                    yield news
            except BadImageError as error:
                error.source = item if isinstance(item, Path) else Path(item.name)
                yield error

    def _prepare(self, frame: Frame) -> Loaded:
        if weather := self.options.weather:
            frame = replace(frame, image=degrade(frame.image, weather, Path(frame.source).name, frame.index))
        return frame, self.pipeline.prepare(frame.image)

    def _detect(self, loaded: Loaded, pipeline: Pipeline) -> Results:
        (frame, views), options = loaded, self.options
        (candidates,) = pipeline.run([views], self.conf)
        boxes = candidates.detections(self.conf, self.iou, options.max_det, self.classes)
        if len(views) == 1 and len(boxes) >= self._crowd and np.median(boxes.conf) >= SURE:
            queries, self._crowd = self.card.settings["queries"], np.inf
            log.warning("A picture has close to the %d objects that this model can find. Raise queries=.", queries)
        heat = heatmap(self._explain, views) if self._explain else None
        return Results(
            boxes,
            self.names,
            frame.image,
            frame.path,
            frame.index,
            frame.source,
            timestamp=time.time() - frame.age,
            position=frame.position,
            fps=frame.fps,
            done=frame.done,
            age=None if frame.dropped is None else frame.age,
            dropped=frame.dropped,
            heatmap=heat,
        )


def open_detector(options: DetectorOptions) -> Detector:
    """The detector that a verb's options describe."""
    kind = WatchOptions if isinstance(options, WatchOptions) else DetectorOptions
    return Detector(**{field.name: getattr(options, field.name) for field in fields(kind)})
