"""Datasets as plain records, whatever format they came from."""

from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from marinedet.errors import MarinedetError

ANY_CLASS = -1  # the label of a region in which nothing is scored


@dataclass(frozen=True, slots=True)
class Record:
    """One image and its objects."""

    path: Path
    key: str  # its path within the dataset, the same on every machine
    width: int
    height: int
    boxes: np.ndarray  # (N, 4) float32 corners, in pixels of the upright image
    labels: np.ndarray  # (N,) indices into the dataset's names
    crowd: np.ndarray  # (N,) true for a crowd or an ignored region: not trained on, and neither found nor missed
    image_id: int | str | None = None  # the source's own, for COCO output
    readable: bool = True
    outlines: tuple[np.ndarray | None, ...] = ()  # each box's polygon (P, 2) in pixels; empty if none has one

    def objects(self) -> tuple[np.ndarray, np.ndarray]:
        """Boxes and labels, without the crowds."""
        return self.boxes[~self.crowd], self.labels[~self.crowd]

    def relabelled(self, new_labels: np.ndarray, keep: np.ndarray | None = None) -> "Record":
        """`new_labels` and `keep` are indexed by the old label. Regions of any class stay as they are."""
        kept = slice(None) if keep is None else (self.labels == ANY_CLASS) | keep[self.labels]
        outlines = self.outlines if isinstance(kept, slice) else tuple(compress(self.outlines, kept))
        labels = np.where(self.labels == ANY_CLASS, ANY_CLASS, new_labels[self.labels])
        crowd = self.crowd | (labels == ANY_CLASS)
        return replace(self, boxes=self.boxes[kept], labels=labels[kept], crowd=crowd[kept], outlines=outlines)


@dataclass(frozen=True)
class Dataset:
    name: str
    names: tuple[str, ...]
    splits: dict[str, list[Record]]
    category_ids: tuple[int, ...] | None = None  # the source's own, for COCO output
    synthetic: bool = False
    problems: dict[str, list[str]] = field(default_factory=dict)  # what was tolerated: kind -> where
    roots: tuple[Path, ...] = ()  # the folders that it was read from

    @property
    def title(self) -> str:
        return f"{self.name} (synthetic)" if self.synthetic else self.name

    def split(self, name: str) -> list[Record]:
        """`all` is every image, once."""
        if name == "all":
            return list({record.key: record for records in self.splits.values() for record in records}.values())
        if not self.splits.get(name):
            raise MarinedetError(f"{self.name} has no labelled '{name}' split. It has: {', '.join(self.splits)}.")
        return self.splits[name]

    def as_one_class(self) -> "Dataset":
        zeros = np.zeros(len(self.names), np.int64)
        splits = {name: [record.relabelled(zeros) for record in records] for name, records in self.splits.items()}
        return replace(self, names=("object",), splits=splits, category_ids=None)
