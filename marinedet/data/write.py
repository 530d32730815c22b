"""Writing a copy of a dataset: in another format, under weather, or cut into crops."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from marinedet.data.coco import write_coco
from marinedet.data.crops import Cuts, cropped
from marinedet.data.derive import lot
from marinedet.data.records import Dataset, Record
from marinedet.data.tree import folded
from marinedet.data.voc import write_voc
from marinedet.data.yolo import write_yolo
from marinedet.files import building, write_atomically
from marinedet.media.images import BadImageError, read_image, write_image
from marinedet.progress import log, tracked
from marinedet.threads import map_ahead, usable_cores
from marinedet.weather.mix import degrade

WRITERS = {"yolo": write_yolo, "coco": write_coco, "voc": write_voc}


def _weather_of(record: Record, shares: Mapping[str, float]) -> str:
    limits = np.cumsum(list(shares.values()))
    return (
        list(shares)[np.searchsorted(limits, lot(f"weather {record.key}") * limits[-1], "right")] if shares else "clear"
    )


def _unique_stems(cuts: Cuts) -> list[str]:
    """Labels go by stem, and some disks ignore case."""
    taken: set[str] = set()
    stems = []
    for index, (record, _) in enumerate(cuts):
        tries = (record.path.stem + f"-{index}" * attempt for attempt in count())
        stems.append(next(stem for stem in tries if folded(stem) not in taken))
        taken.add(folded(stems[-1]))
    return stems


def _write_pictures(record: Record, windows: np.ndarray | None, weather: str, folder: Path, stem: str) -> list[Record]:
    if windows is not None or weather != "clear":
        try:
            image = degrade(read_image(record.path), weather, record.key)
        except BadImageError as error:
            log.warning("%s It is copied as it is.", error)
        else:
            suffix = ".jpg" if weather == "clear" else ".png"  # lossless, so that they are the very pictures val scores
            if windows is None:
                write_image(folder / f"{stem}{suffix}", image)
                return [replace(record, path=folder / f"{stem}{suffix}")]
            pieces = [
                replace(cropped(record, box), path=folder / f"{stem}_{box[0]}_{box[1]}{suffix}") for box in windows
            ]
            for piece, (left, top, right, bottom) in zip(pieces, windows, strict=True):
                write_image(piece.path, image[top:bottom, left:right])
            return pieces
    target = folder / f"{stem}{record.path.suffix}"
    write_atomically(target, record.path.read_bytes() if record.path.exists() else b"", durable=False)
    return [replace(record, path=target)]


def mark_synthetic(folder: Path) -> None:
    with (folder / "data.yaml").open("a") as description:
        description.write("synthetic: true\n")


def write_copy(
    dataset: Dataset, cuts: Mapping[str, Cuts], folder: Path, kind: str, weather: Mapping[str, float]
) -> None:
    """The folder appears only once it is whole. Weather falls on each whole image, before it is cut."""
    splits: dict[str, list[Record]] = {split: [] for split in cuts}
    with building(folder) as draft, tracked("Writing") as job:

        def write(task: tuple[str, Record, np.ndarray | None, str]) -> tuple[str, list[Record]]:
            split, record, windows, stem = task
            return split, _write_pictures(record, windows, _weather_of(record, weather), draft / "images" / split, stem)

        tasks = [
            (split, *cut, stem)
            for split, part in cuts.items()
            for cut, stem in zip(part, _unique_stems(part), strict=True)
        ]
        for done, (split, pieces) in enumerate(map_ahead(write, tasks, min(8, usable_cores())), start=1):
            splits[split] += pieces
            job.report(done / len(tasks))
        WRITERS[kind](replace(dataset, splits={split: part for split, part in splits.items() if part}), draft)
        if dataset.synthetic:
            mark_synthetic(draft)
