"""YOLO and Darknet labels: a text file per image, with a box or a polygon on each line."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml

from marinedet.boxes import to_centres
from marinedet.data.collect import Mark, Marked, finite_numbers
from marinedet.data.records import Dataset
from marinedet.errors import MarinedetError
from marinedet.files import write_atomically
from marinedet.text import read_text

MAX_LABEL_BYTES = 16 << 20
MAX_FRACTION = 2  # boxes may overrun their image, but a larger number is in pixels


def read_names(path: Path) -> dict[int, str]:
    lines = read_text(path, MAX_LABEL_BYTES).strip().splitlines()
    return {index: line.strip() for index, line in enumerate(lines) if line.strip()}


def _mark(words: list[str], names: Mapping[int, str]) -> Mark:
    try:
        index, *values = finite_numbers(words)
    except ValueError:
        raise ValueError(f"expected a class number and coordinates, but found '{' '.join(words)[:60]}'") from None
    if len(values) != 4 and (len(values) < 6 or len(values) % 2):
        raise ValueError(f"{len(values)} numbers follow the class, but a box has 4 and a polygon 3 or more pairs")
    if (largest := max(map(abs, values))) > MAX_FRACTION:
        raise ValueError(f"{largest:g} looks like pixels, but YOLO coordinates are shares of the image's sides, 0 to 1")
    if index not in names:
        known = (
            f"the names run from {min(names)} to {max(names)}" if names else "add a classes.txt, or names: to a YAML"
        )
        raise ValueError(f"class {index:g} has no name: {known}")
    if len(values) > 4:
        xs, ys, outline = values[::2], values[1::2], np.array(values, np.float32).reshape(-1, 2)
        return Mark(names[int(index)], min(xs), min(ys), max(xs), max(ys), outline=outline)
    x, y, width, height = values
    if min(width, height) < 0:
        raise ValueError("the box has a negative width or height")
    return Mark(names[int(index)], x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def read_yolo(image: Path, path: Path, names: Mapping[int, str]) -> Marked:
    marks = []
    for number, line in enumerate(read_text(path, MAX_LABEL_BYTES).splitlines(), start=1):
        if words := line.partition("#")[0].split():
            try:
                marks.append(_mark(words, names))
            except ValueError as error:
                raise MarinedetError(f"{path}, line {number}: {error}.") from None
    return Marked(image, path, marks, fractions=True)


def write_yolo(dataset: Dataset, folder: Path) -> None:
    """The format cannot mark crowds or ignored regions, so they are left out."""
    for split, records in dataset.splits.items():
        for record in records:
            boxes, labels = record.objects()
            rows = to_centres(boxes.astype(float)) / ([record.width, record.height] * 2)
            lines = (f"{label} {' '.join(f'{x:.8f}' for x in row)}\n" for label, row in zip(labels, rows, strict=True))
            write_atomically(
                folder / "labels" / split / f"{record.path.stem}.txt", "".join(lines).encode(), durable=False
            )
    description: dict[str, object] = {split: f"images/{split}" for split in dataset.splits}
    description["names"] = dict(enumerate(dataset.names))
    write_atomically(folder / "data.yaml", yaml.safe_dump(description, sort_keys=False, allow_unicode=True).encode())
