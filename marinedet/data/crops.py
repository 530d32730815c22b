"""Choosing the crops that a dataset is cut into. No pixels are touched here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from marinedet.boxes import areas, clip_to, tile_grid
from marinedet.data.derive import lot
from marinedet.data.records import Record

Cuts = list[tuple[Record, np.ndarray | None]]  # each image with its windows (N, 4), or None to keep it whole


def cropped(record: Record, window: np.ndarray) -> Record:
    """The record of one window. A sliver of an object is no longer an object; any part of a crowd is still one."""
    boxes, visible = clip_to(record.boxes, window)
    kept = visible | (record.crowd & (areas(boxes) > 0))
    width, height = (window[2:] - window[:2]).tolist()
    boxes = (boxes[kept] - np.tile(window[:2], 2)).astype(np.float32)
    labels, crowd = record.labels[kept], record.crowd[kept]
    return replace(record, width=width, height=height, boxes=boxes, labels=labels, crowd=crowd, outlines=())


def every_tile(records: Sequence[Record], side: int | None) -> Cuts:
    return [(record, tile_grid(record.width, record.height, side) if side else None) for record in records]


def balanced_tiles(records: Sequence[Record], side: int, classes: int, per_class: int) -> Cuts:
    """A fixed choice of tiles that hold objects, with at most `per_class` objects of each class."""
    candidates = [
        (index, window, np.bincount(labels, minlength=classes))
        for index, record in enumerate(records)
        for window in tile_grid(record.width, record.height, side)
        if len(labels := cropped(record, window).objects()[1])
    ]
    totals = sum((counts for _, _, counts in candidates), np.zeros(classes, np.int64))
    # Rare classes choose first, or the common ones beside them would fill up and shut them out.
    candidates.sort(key=lambda tile: (totals[tile[2] > 0].min(), lot(f"{records[tile[0]].key} {tile[1].tolist()}")))
    taken = np.zeros(classes, np.int64)
    chosen: dict[int, list[np.ndarray]] = {}
    for index, window, counts in candidates:
        if (taken + counts <= per_class).all():
            taken += counts
            chosen.setdefault(index, []).append(window)
    return [(records[index], np.stack(chosen[index])) for index in sorted(chosen)]
