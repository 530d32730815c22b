"""Saving what predict found: annotated pictures and video, YOLO labels, crops, and lines of JSON."""

import json
import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from marinedet.errors import MarinedetError
from marinedet.files import write_atomically
from marinedet.inference.places import output_stems, safe_name, with_ending
from marinedet.inference.results import Results
from marinedet.media.frames import SourceEvent
from marinedet.media.images import is_image_name, write_image
from marinedet.media.sources import DRAWN_MARK, Input, is_video_name
from marinedet.options.inference import PredictOptions
from marinedet.progress import log

if TYPE_CHECKING:
    from marinedet.media.recording import Recording

SEGMENT_SECONDS = 600  # of a live source's video
SPARE_BYTES = 500 << 20  # that a live source's pictures leave free, for its detections and for the system


def json_line(news: Results | SourceEvent) -> str:
    return json.dumps(asdict(news) if isinstance(news, SourceEvent) else news.record()) + "\n"


def label_lines(result: Results, with_conf: bool) -> str:
    height, width = result.orig_shape
    boxes = result.boxes.xywh / [width, height, width, height]
    rows = zip(result.boxes.cls.tolist(), boxes.tolist(), result.boxes.conf.tolist(), strict=True)
    return "".join(
        " ".join([str(label), *(f"{x:.6f}" for x in [*box, conf][: 4 + with_conf])]) + "\n" for label, box, conf in rows
    )


class Saver:
    """Stills may be saved from several threads at once. A video's frames must come in order."""

    def __init__(self, folder: Path, inputs: Sequence[Input], names: Sequence[str], options: PredictOptions) -> None:
        self._folder, self._options, self._stems = folder, options, output_stems(inputs)
        self._recording: Recording | None = None
        self._recorded, self._parts, self._full = "", 0, False
        files = [item for item in inputs if isinstance(item, Path)]
        targets = (
            {self._annotated(str(path)).resolve() for path in files} if options.save and options.exist_ok else set()
        )
        if clashes := targets and targets & {path.resolve() for path in files}:
            raise MarinedetError(f"Saving to {folder} would overwrite the source {min(clashes)}. Choose another name=.")
        if options.save_txt or options.save_conf:
            write_atomically(folder / "labels/classes.names", "".join(f"{name}\n" for name in names).encode())
            if options.save:
                write_atomically(folder / DRAWN_MARK, b"")

    def _annotated(self, source: str) -> Path:
        stem, name = self._folder / self._stems[source], Path(source).name
        if is_video_name(name):
            return stem if stem.name == name and name.endswith(".mp4") else with_ending(stem, ".mp4")
        return stem.with_name(name if is_image_name(name) else f"{name}.jpg")

    def save(self, news: Results | SourceEvent) -> None:
        if isinstance(news, SourceEvent):
            self.close()
            return
        if news.age is not None and not self._has_room():
            return
        options, still = self._options, news.position is None
        stem = with_ending(self._stems[news.source], "" if still else f"_{news.frame}")
        if (options.save_txt or options.save_conf) and (still or len(news)):
            text = label_lines(news, options.save_conf)
            write_atomically(self._folder / "labels" / with_ending(stem, ".txt"), text.encode(), durable=False)
        for number, (label, crop) in enumerate(
            zip(news.boxes.cls.tolist(), news.crops(), strict=True) if options.save_crop else ()
        ):
            write_image(
                self._folder / "crops" / safe_name(news.names[label]) / with_ending(stem, f"-{number}.jpg"), crop
            )
        if options.save and still:
            write_image(self._annotated(news.source), news.plot())
        elif options.save:
            self._record(news)

    def _has_room(self) -> bool:
        full = shutil.disk_usage(self._folder).free < SPARE_BYTES
        if full and not self._full:
            log.warning(
                "Under %d MB is free in %s. Only JSON is saved until there is room.", SPARE_BYTES >> 20, self._folder
            )
            self.close()
        self._full = full
        return not full

    def _record(self, result: Results) -> None:
        from marinedet.media.recording import Recording

        assert result.position is not None
        picture, current, live = result.plot(), self._recording, result.age is not None
        if result.source != self._recorded:
            current, self._recorded, self._parts = None, result.source, 0
        if (
            current is None
            or current.shape != picture.shape
            or (live and result.position - current.start > SEGMENT_SECONDS)
        ):
            self.close()
            self._parts += 1
            path = self._annotated(result.source) if result.path else self._folder / self._stems[result.source]
            if live:
                path = with_ending(
                    path, time.strftime(f"_%Y%m%dT%H%M%SZ_{self._parts}.mp4", time.gmtime(result.timestamp))
                )
            elif self._parts > 1 or path.suffix != ".mp4":
                path = with_ending(path, f".part{self._parts}.mp4" if self._parts > 1 else ".mp4")
            current = self._recording = Recording(path, picture, result.position, result.fps)
        current.write(picture, result.position)

    def close(self) -> None:
        recording, self._recording = self._recording, None
        if recording:
            recording.close()
