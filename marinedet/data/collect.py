"""From what the readers found to records: the checks and repairs that every format shares."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from marinedet.data.records import ANY_CLASS, Record
from marinedet.errors import MarinedetError
from marinedet.media.images import BadImageError, image_size
from marinedet.names import plain_name

IGNORED_NAMES = ("ignore", "ignored", "ignored region", "ignored regions")
UNKNOWN_SIZE = (640, 640)  # of an unreadable image, whose objects only have to be counted
UNREADABLE = "unreadable or missing images (left out of training, missed in val)"


class Mark(NamedTuple):
    """One labelled object, as its file gives it."""

    name: str
    x1: float
    y1: float
    x2: float
    y2: float
    crowd: bool = False
    outline: np.ndarray | None = None  # (P, 2)


@dataclass(slots=True)
class Marked:
    """One image and its labels, as its file gives them."""

    image: Path
    origin: Path | None = None  # the label file, if there is one
    marks: list[Mark] = field(default_factory=list)
    fractions: bool = False  # whether coordinates are shares of the sides
    stated_size: tuple[float, float] | None = None
    image_id: int | str | None = None


def finite_numbers(values: Iterable[object]) -> list[float]:
    """Raises ValueError. Decimal commas come from tools that follow their user's locale."""
    numbers = [float(str(value).replace(",", ".")) for value in values]
    if not math.isfinite(sum(numbers)):
        raise ValueError("not a finite number")
    return numbers


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """None where the file gives no usable size."""
    try:
        across, down = finite_numbers([width, height])
    except ValueError:
        return None
    return (across, down) if min(across, down) >= 1 else None


class Collector:
    """Gathers one dataset's class names, and the problems that were tolerated in reading it."""

    def __init__(self, root: Path) -> None:
        self._prefix = os.path.join(root, "")  # noqa: PTH118 (text is quicker to strip than a Path)
        self._labels: dict[str, int] = {}
        self.names: list[str] = []
        self.problems: dict[str, list[str]] = defaultdict(list)

    def label(self, name: str) -> int:
        """A class's index. A new name becomes the next class."""
        if name not in self._labels:
            plain = plain_name(name)
            if plain not in self._labels and plain not in IGNORED_NAMES:
                self._labels[plain] = len(self.names)
                self.names.append(" ".join(name.split()))
            self._labels[name] = self._labels.get(plain, ANY_CLASS)
        return self._labels[name]

    def key(self, path: Path) -> str:
        text = str(path)
        inside = text.startswith(self._prefix)
        return (text[len(self._prefix) :] if inside else os.path.relpath(text, self._prefix)).replace(os.sep, "/")

    def note(self, problem: str, path: Path) -> None:
        self.problems[problem].append(self.key(path))

    def _size(self, marked: Marked) -> tuple[tuple[int, int], bool]:
        """The image's own size, which overrules the label file's, and whether it could be read."""
        stated = marked.stated_size
        try:
            width, height = image_size(marked.image)
        except BadImageError:
            self.note(UNREADABLE, marked.image)
            reach = max((max(mark.x2, mark.y2) for mark in marked.marks), default=0)
            return (max(UNKNOWN_SIZE[0], math.ceil(reach)), max(UNKNOWN_SIZE[1], math.ceil(reach))), False
        if stated and stated != (width, height):
            if any((mark.x1 + mark.x2) / 2 > width or (mark.y1 + mark.y2) / 2 > height for mark in marked.marks):
                raise MarinedetError(
                    f"{marked.origin} labels {marked.image.name} as {stated[0]:g}x{stated[1]:g}, but upright it is "
                    f"{width}x{height}, and boxes fall outside it. Use the images that were labelled."
                )
            self.note("images whose size differs from the stated one (the image's is used)", marked.image)
        return (width, height), True

    def record(self, marked: Marked) -> Record:
        (width, height), readable = self._size(marked)
        across, down = (width, height) if marked.fractions else (1, 1)
        marks = {mark[:-1]: mark for mark in marked.marks}.values()
        if (
            not marked.fractions
            and all(max(m.x2, m.y2) < 1.05 for m in marks)
            and any(m.x2 % 1 or m.y2 % 1 for m in marks)
        ):
            raise MarinedetError(f"{marked.origin} gives the boxes of {marked.image.name} from 0 to 1, not in pixels.")
        if len(marks) < len(marked.marks):
            self.note("images with duplicate boxes (kept once)", marked.image)
        boxes, labels, crowd, outlines = [], [], [], []
        for mark in marks:
            x1, y1, x2, y2 = mark.x1 * across, mark.y1 * down, mark.x2 * across, mark.y2 * down
            box = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
            if box[2] <= box[0] or box[3] <= box[1]:
                self.note("boxes with no area inside their image (dropped)", marked.image)
                continue
            if min(x1, y1, width - x2, height - y2) < -1:
                self.note("boxes that overrun their image (clipped)", marked.image)
            boxes.append(box)
            labels.append(self.label(mark.name))
            crowd.append(mark.crowd or labels[-1] == ANY_CLASS)
            outlines.append(None if mark.outline is None else mark.outline * np.array([across, down], np.float32))
        arrays = np.array(boxes, np.float32).reshape(-1, 4), np.array(labels, np.int64), np.array(crowd, bool)
        shapes = tuple(outlines) if any(outline is not None for outline in outlines) else ()
        return Record(marked.image, self.key(marked.image), width, height, *arrays, marked.image_id, readable, shapes)
